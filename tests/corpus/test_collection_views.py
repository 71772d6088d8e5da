from django.urls import reverse

from corpus.models import Role
from corpus.selectors.collections import find_collection_by_name


def test_users_see_only_accessible_collections(collection, assessor, outsider, root, signed_in):
    assert ["News" in signed_in(user).get("/").text for user in (assessor, outsider, root)] == [True, False, True]


def test_only_a_site_administrator_creates_a_collection(admin, root, signed_in):
    assert signed_in(admin).post("/", {"name": "Mine"}).status_code == 403
    assert signed_in(root).post("/", {"name": "Mine"}).url == reverse(
        "imports", args=[find_collection_by_name("mine").pk]
    )
    assert "already a collection" in signed_in(root).post("/", {"name": "MINE"}).text


def test_an_admin_adds_changes_and_removes_roles_except_their_own(empty, admin, outsider, signed_in):
    def set_role(name, role):
        version = empty.memberships.get(user__username=name).role
        signed_in(admin).post(reverse("people", args=[empty.pk]), {"account": name, "role": role, "version": version})
        return dict(empty.memberships.values_list("user__username", "role"))

    invitation = {"name": "outsider", "role": Role.ASSESSOR, "existing": ""}
    signed_in(admin).post(reverse("people-invite", args=[empty.pk]), invitation)
    assert set_role("outsider", Role.EDITOR)["outsider"] == Role.EDITOR
    assert set_role("admin", Role.ASSESSOR)["admin"] == Role.ADMIN
    assert "outsider" not in set_role("outsider", "")


def test_a_collection_is_deleted_only_when_its_name_is_typed(collection, admin, signed_in):
    url = reverse("collection-delete", args=[collection.pk])
    signed_in(admin).post(url, {"name": "Views"})
    assert find_collection_by_name("News")
    signed_in(admin).post(url, {"name": "News"})
    assert signed_in(admin).get(collection.get_absolute_url()).status_code == 404
