from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "rubricator.accounts"

    def ready(self) -> None:
        from rubricator.accounts import lockout  # noqa: F401 (connects its receivers)
