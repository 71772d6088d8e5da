"""Annif's vocabularies, language detection and learning."""

from uuid import uuid4

ROUTES_BY_MINIMUM_USER = {"outsider": "api:list_vocabs api:detect_language", "admin": "api:learn"}
JSON_BODIES = {
    "api:detect_language": {"text": "Wheat", "languages": ["en"]},
    "api:learn": [{"text": "Wheat", "subjects": []}],
}


def visit_routes(walker):
    from tests.support.routes import finish_jobs

    walker.get("api:list_vocabs")
    walker.post_json("api:detect_language", text="Урожай пшеницы", languages=["ru", "uk"])
    walker.post_json("api:learn", items=[{"text": uuid4().hex, "subjects": [{"uri": walker.topic.name}]}])
    finish_jobs()
