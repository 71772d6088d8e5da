"""Errors that an import option would resolve, worded for the interface that started the import."""

from enum import Enum, auto

from django.utils.translation import gettext as _

from corpus.formats.errors import OptionRequiredError
from corpus.models import Import
from corpus.schemas.import_options import ImportOptions
from corpus.services.imports.comparison import RecordComparison

_FLAGS = {"replace_text": "--replace"}  # command-line flags that differ from the option name


class Interface(Enum):
    BROWSER = auto()
    API = auto()
    COMMAND = auto()


def get_interface(imported: Import) -> Interface:
    return Interface.BROWSER if imported.previewed else Interface.API if imported.created_by_id else Interface.COMMAND


def check_conflicts(comparison: RecordComparison, options: ImportOptions) -> None:
    message_params = {"where": comparison.record.location, "id": comparison.document.key}
    if comparison.has_other_text and not options.replace_text:
        message = _(
            "%(where)s: the id “%(id)s” is already in the collection with another text. "
            "Give the document a new id, or choose to replace the texts of known ids."
        )
        raise OptionRequiredError(message % message_params, "replace_text")
    if comparison.has_other_labels and not options.update_labels:
        message = _(
            "%(where)s: the id “%(id)s” is already in the collection with other labels. "
            "To record the changes in the log, choose to update the labels of known ids."
        )
        raise OptionRequiredError(message % message_params, "update_labels")


def format_option_error(message: str, option: str, interface: Interface) -> str:
    """Append the name of the `option` that resolves the error, except in the browser, which shows its control."""
    if not option or interface is Interface.BROWSER:
        return message
    name = option if interface is Interface.API else _FLAGS.get(option, "--" + option.replace("_", "-"))
    return _("%(message)s Use %(option)s.") % {"message": message, "option": name}
