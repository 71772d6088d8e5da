"""Validates an XML prolog against external entities and entity expansion attacks, before the file is parsed."""

import re
from contextlib import suppress
from xml.parsers import expat

from corpus.formats.sources import Source
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _

_REFERENCE = re.compile(r"&([^;]*);")
_PREDEFINED_ENTITY_LENGTHS = dict.fromkeys(["amp", "lt", "gt", "quot", "apos"], 1)
# Entities may add 10 times the file size, plus 1 MB.
_MAX_EXPANSION_RATIO = 10
_FREE_EXPANSION_BYTES = 1_000_000


class _RootReached(Exception):
    pass


def validate_xml_prolog(source: Source) -> str:
    """Reject external, parameter and oversized entities and default attributes. Return the root element's local name.

    Internal entities are allowed, because RDF/XML often abbreviates namespaces with them.
    """
    name = source.name
    with source.open() as stream:
        data = stream.read()
    max_length = (_MAX_EXPANSION_RATIO * len(data) + _FREE_EXPANSION_BYTES) // (data.count(b"&") + 1)
    lengths = dict(_PREDEFINED_ENTITY_LENGTHS)
    root = ""

    def check_entity(entity: str, is_parameter: bool, value: str | None, *_rest: object) -> None:
        if value is None or is_parameter:
            raise UserError(
                _("%(name)s uses the external or parameter entity “%(entity)s”, which is not allowed.")
                % {"name": name, "entity": entity}
            )
        lengths[entity] = len(value) + sum(
            lengths.get(reference, max_length) for reference in _REFERENCE.findall(value)
        )
        if lengths[entity] > max_length:
            raise UserError(
                _("%(name)s has XML entities that expand to many times its size, which is not allowed.")
                % {"name": name}
            )

    def check_attribute(_element: str, attribute: str, _type: str, default: str | None, _required: bool) -> None:
        if default:
            raise UserError(
                _("%(name)s declares a default for the attribute “%(attribute)s”, which is not allowed.")
                % {"name": name, "attribute": attribute}
            )

    def stop_at_root(tag: str, _attributes: object) -> None:
        nonlocal root
        root = tag.rpartition(":")[2]
        raise _RootReached

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = check_entity
    parser.AttlistDeclHandler = check_attribute
    parser.StartElementHandler = stop_at_root
    try:
        with suppress(_RootReached):
            parser.Parse(data, True)
    except (expat.ExpatError, LookupError, ValueError) as error:  # the last two: an unknown encoding
        raise make_malformed_xml_error(name, error) from error
    return root


def make_malformed_xml_error(name: str, cause: Exception | str) -> UserError:
    return UserError(_("%(name)s is not well-formed XML: %(cause)s.") % {"name": name, "cause": cause})
