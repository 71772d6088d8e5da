"""Invented junk documents, by kind. The outlier score was tuned on the development kinds only."""

import base64
import string

_TEXTS = {
    "error page": {
        "en": [
            "404 Not Found nginx",
            "502 Bad Gateway cloudflare",
            "Forbidden. You don't have permission to access this resource. Apache/2.4.41 (Ubuntu) Server at Port 443",
            "Sorry, the page you are looking for could not be found. It may have been moved or deleted.",
        ],
        "ru": ["404 Not Found nginx", "Ошибка 404. Страница не найдена. Возможно, она была удалена или перемещена."],
        "de": ["404 Not Found nginx", "Fehler 404. Die angeforderte Seite wurde leider nicht gefunden."],
        "zh": ["404 Not Found nginx", "抱歉，您访问的页面不存在或已被删除"],
    },
    "cookie notice": {
        "en": [
            "We use cookies to improve your experience. By continuing to browse you agree to our use of cookies.",
            "This website uses cookies. Accept all. Reject all. Manage preferences. Read our privacy policy.",
            "We value your privacy. We and our partners store and access information on your device, such as cookies, "
            "to personalise ads and content. Click Accept to consent, or change your settings at any time.",
        ],
        "ru": ["Мы используем файлы cookie. Продолжая пользоваться сайтом, вы соглашаетесь с нашей политикой."],
        "de": ["Wir verwenden Cookies, um Ihnen das beste Erlebnis zu bieten. Alle akzeptieren. Einstellungen."],
        "zh": ["本网站使用Cookie，继续浏览即表示您同意我们的隐私政策"],
    },
    "placeholder": {"en": ["", "...", "N/A", "null", "-", "test", "[deleted]"]},
    "sign-in wall": {
        "en": [
            "Please sign in to continue reading. Forgot your password? Don't have an account? Subscribe now.",
            "You have reached your limit of free articles this month. Already a subscriber? Log in.",
            "Checking your browser. Please verify that you are a human. Enable JavaScript and reload the page.",
        ],
        "ru": ["Войдите, чтобы читать дальше. Забыли пароль? Зарегистрироваться.", "Подтвердите, что вы не робот."],
        "de": ["Bitte melden Sie sich an, um weiterzulesen. Passwort vergessen? Jetzt registrieren."],
        "zh": ["请先登录后查看全文，忘记密码？立即注册", "请输入验证码，确认您不是机器人"],
    },
    "menu": {
        "en": [
            "Home | About us | Contact | Careers | FAQ | Terms | Sitemap | Back to top",
            "Share on Facebook Tweet Email Print Previous Next Comments (0) Leave a reply",
        ],
        "ru": ["Главная | О нас | Контакты | Вакансии | Карта сайта | Наверх"],
        "de": ["Startseite | Über uns | Kontakt | Impressum | Datenschutz | Nach oben"],
        "zh": ["首页 | 关于我们 | 联系方式 | 招聘信息 | 网站地图 | 返回顶部"],
    },
    "automatic reply": {
        "en": [
            "Thank you for your message. I am out of the office until Monday and will reply when I return.",
            "Congratulations!!! You have won a free gift card. Click here to claim your prize before midnight.",
        ],
        "ru": ["Спасибо за письмо. Я в отпуске до понедельника и отвечу, когда вернусь."],
        "de": ["Vielen Dank für Ihre Nachricht. Ich bin bis Montag nicht im Büro und antworte danach."],
        "zh": ["感谢您的来信，我正在休假，周一回来后会尽快回复您"],
    },
    "recipe": {
        "en": [
            "Whisk the eggs with sugar, fold in the flour and melted butter, pour into a tin and bake until golden.",
            "Chop the onion and garlic, fry them gently, add the tomatoes and basil, and simmer for twenty minutes.",
        ],
        "ru": ["Взбейте яйца с сахаром, добавьте муку и растопленное масло, вылейте в форму и выпекайте полчаса."],
        "de": ["Eier mit Zucker schaumig schlagen, Mehl und Butter unterheben und den Teig goldbraun backen."],
        "zh": ["鸡蛋加糖打散，拌入面粉和黄油，倒入模具烤至金黄"],
    },
    "source code": {
        "en": [
            "function(e){var t=document.getElementById('root');if(!t)return null;t.className+=' loaded';return t}",
            ".nav{margin:0;padding:4px 8px;display:flex}.nav a:hover{color:#fff;text-decoration:none}",
            "Traceback (most recent call last): File \"fetch.py\", line 41, in <module> KeyError: 'body'",
        ]
    },
    "filler": {
        "en": [
            "Lorem ipsum dolor sit amet, consectetur adipiscing elit, sed do eiusmod tempor incididunt ut labore.",
            "blah blah blah blah blah blah blah blah blah blah blah blah",
        ]
    },
}
DEVELOPMENT_KINDS = ("error page", "cookie notice", "placeholder", "random letters", "mojibake")
HELD_OUT_KINDS = (
    *("sign-in wall", "menu", "automatic reply", "recipe", "source code", "filler"),
    *("base64", "scan errors", "repeated phrase", "numbers"),
)


def make_junk_text(kind, language, source_text, rng):
    """`source_text` is a real document, which some kinds corrupt. A language without its own texts gets English."""
    if kind in _TEXTS:
        return str(rng.choice(_TEXTS[kind].get(language, _TEXTS[kind]["en"])))
    letters = [character for character in source_text if character.isalpha()] or list(string.ascii_lowercase)
    match kind:
        case "random letters":
            return " ".join("".join(rng.choice(letters, rng.integers(2, 10))) for _ in range(rng.integers(5, 60)))
        case "mojibake":
            is_latin = len(source_text.encode()) < 1.2 * len(source_text)
            return source_text.encode().decode("utf-16" if is_latin else "cp1251", "ignore")
        case "base64":
            return base64.b64encode(rng.bytes(rng.integers(30, 600))).decode()
        case "scan errors":
            return "".join(rng.choice(letters) if rng.random() < 0.25 else character for character in source_text)
        case "repeated phrase":
            return " ".join([source_text[:20]] * 20)
        case "numbers":
            return " ".join(map(str, rng.integers(0, 100_000, rng.integers(5, 80))))
    raise ValueError(f"Unknown {kind=}")
