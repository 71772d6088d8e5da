from django.contrib.auth.decorators import login_not_required
from django.urls import include, path
from django.utils.module_loading import import_string
from django.views.decorators.http import require_POST
from django.views.i18n import set_language

urlpatterns = [
    path("", import_string("corpus.views.collections.manage_collections"), name="collections"),
    path("", include("rubricator.accounts.urls")),
    path("language/", login_not_required(require_POST(set_language)), name="language"),
    path("api/", include("rubricator.api.urls")),
    *(path("c/<int:collection_id>/", include(f"{app}.urls")) for app in ("corpus", "formulas", "classify", "review")),
]
handler400 = "rubricator.web.error_views.handle_bad_request"
handler500 = "rubricator.web.error_views.handle_server_error"
