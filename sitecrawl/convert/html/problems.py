"""Recognise a response with status 200 that is not the page: an error, a bot check, a wall or a shell.

A flagged page is not stored, so each test demands both little text and evidence that a short real page lacks.
"""

import re
from functools import cache
from itertools import accumulate

from sitecrawl.convert.html.dom import HTML_TAGS, Document, Element, Node, Text, body_of, collapse, text_of
from sitecrawl.outcomes import Reason

# Lengths are in characters.
_MAX_TEXT = 1500  # outside links. A page with more has no problem, so an article about 404 errors is a page.
_MAX_AROUND_A_FORM = 400  # of prose on a page that is there for its form
_MAX_CHALLENGE = 600  # a longer page with a challenge's markup is a real one that embeds it
_MAX_NOTICE = 300  # of an outage; a longer text is a report on one
_MAX_BARE = 10  # of a text that says no more than "404"
_MIN_CONTENT = 40  # less text than this, outside any paragraph, is only a shell's labels
_TITLE_PARTS = re.compile(r" [-–—|·•»:]+ |\|")
_PUNCTUATION = re.compile(r"[\W_]+")

# These are matched against a whole heading or part of the title, in lower case and without punctuation.
_MISSING = (
    r"(?:(?:the|this|that|your) )?(?:requested )?(?:page|file|url|article|product|post|content|document) "
    r"(?:(?:that )?you (?:re|are|were) looking for |you requested )?"
    r"(?:(?:was |is )?not found|(?:can ?not|can t|could not|couldn t) be found"
    r"|(?:does not|doesn t|no longer) exists?|(?:is )?no longer available)"
    r"|(?:we )?(?:can ?not|can t|could not|couldn t) find (?:that|this|the) page"
    r"(?: you (?:re|are|were) looking for)?|not found|nothing (?:was )?found|no such page"
    r"|(?:die )?(?:seite )?(?:wurde )?nicht gefunden|page (?:introuvable|non trouvée)"
    r"|p[áa]gina (?:no|não) encontrada|pagina (?:non trovata|niet gevonden)|страница не найдена"
    r"|nie znaleziono strony|sidan hittades inte|sayfa bulunamadı|페이지를 찾을 수 없습니다"
    r"|(?:お探しの)?ページ[がは]見つかりません(?:でした)?|页面(?:未找到|不存在)|找不到(?:页面|網頁)"
)
_CODE = r"(?:(?:http )?(?:error|fehler|erreur) )?404(?: error)?"
_NOT_FOUND = rf"(?:(?:oops|whoops|sorry|uh oh|error) )*(?:{_CODE}|(?:{_CODE} )?(?:{_MISSING})(?: {_CODE})?)"
_CHALLENGE = (
    r"attention required|pardon our interruption|ddos guard|vercel security checkpoint|robot or human"
    r"|(?:please )?(?:verify|verifying|confirm) (?:that )?you (?:are|re) (?:a )?human|checking your browser.*"
    r"|are you (?:a )?(?:robot|human)|making sure you re not a bot|(?:human|bot) verification|robot check"
    r"|security check|just a moment|one more step|access denied|access to this page has been denied"
    r"|sorry you have been blocked"
)
_CONSENT = (
    r"before you continue(?: to .*)?|we (?:value|respect|care about) your privacy|your privacy(?: choices)?"
    r"|(?:we|this (?:web)?site) uses? cookies|(?:cookie )?consent(?: required)?"
    r"|bevor (?:sie|du) .*(?:weitergeh|fortf).*|avant (?:de continuer|d accéder).*|antes de continuar.*"
)
_OUTAGE = (
    r"(?:sorry )?(?:(?:(?:this|our|the) )?(?:web)?site (?:is )?|we (?:re|are) )?(?:currently |temporarily )?"
    r"(?:(?:briefly )?(?:down|offline|unavailable) for|under(?:going)?) (?:scheduled )?maintenance.*"
    r"|we (?:ll|will) be (?:right back|back (?:soon|shortly))|error establishing a database connection"
    r"|(?:50\d )?(?:service (?:temporarily )?unavailable|bad gateway|gateway time ?out)"
    r"|(?:(?:http )?(?:error|status) )?(?:500 )?(?:internal )?server error(?: 500| in .* application)?"
    r"|whitelabel error page|(?:application|database|fatal) error|there has been a critical error on .*"
)
_REFUSAL = r"(?:permission|access) denied|permissions? errors?|(?:403 )?forbidden"
_MEMBERS_ONLY = (
    r"(?:log ?in|sign ?in|authentication) (?:is )?required|members only|not (?:logged|signed) in"
    r"|(?:please|you must|you need to) (?:log|sign) ?in(?: first| to .*)?"
)
_SIGN_IN = (
    r"\b(?:log ?(?:in|on)|sign ?(?:in|on|up)|regist\w+|passwor[dt]|members only|protected|authenticat\w+"
    r"|(?:create|new) (?:an |your )?account|anmeld\w+|einloggen|connexion|connecter|mot de passe|sesión"
    r"|contraseña|acced\w+|entrar|inloggen|zaloguj|logga in|вход|войти)\b|ログイン|登录|登入|로그인"
)
_LOST_PASSWORD = (
    r"\b(?:forgot\w*|lost|reset|recover\w*)\b.*\bpassword\b|\bpassword (?:reset|recovery|vergessen)"
)

# These are searched for in the text or the source.
_EXPLAINS = r"status code|response code|\bmeans\b|\bindicates\b|\boccurs\b|\bcaused by\b|\bhow to\b"
# A refusal speaks to the visitor or of this page. A reference says when one is sent, and to whom.
_LACKS_RIGHTS = (
    r"(?<!when )(?<!if )you(?: (?:do not|don't) have (?:\w+ )?(?:rights|permission|access)"
    r"|(?: are|'re) not (?:allowed|authori[sz]ed))|not (?:allowed|authori[sz]ed) to \w+ this"
)
_LOG_IN = r"\b(?:log|sign)[ -]?(?:in|on)\b"
_PHP_ERROR = r"\b(?:fatal|parse) error ?: "
_CHALLENGE_WORDS = (
    r"you (?:are|'re) (?:a )?human|not a (?:ro)?bot|checking (?:your browser|if the site)|ray id"
    r"|reference #|(?:javascript|js) and cookies|press (?:&|and) hold|unusual traffic"
    r"|complete the (?:security check|captcha)"
)
_CHALLENGE_WIDGET = r"g-recaptcha|h-captcha|cf-turnstile|/cdn-cgi/challenge-platform|awswaf\.com"
_CHALLENGE_PAGE = (
    r"window\._cf_chl_opt|id=.?(?:challenge-form|px-captcha|anubis_challenge|cf-browser-verification)"
    r"|geo\.captcha-delivery\.com|<iframe[^<>]{0,200}_Incapsula_Resource|window\.gokuProps"
)
# Each match of _CHALLENGE_PAGE contains one of these, which are far quicker to look for in a long source.
_CHALLENGE_SUBSTRINGS = ("_cf_chl", "challenge", "captcha", "cf-browser", "_Incapsula", "gokuProps")
_ACCEPT = r"accept|agree|allow all|akzeptieren|zustimmen|aceptar|accetta"
_ACCEPT_BUTTON = rf"<button[^<>]*>\s*(?:i )?(?:{_ACCEPT})"
_ACCEPT_INPUT = rf"<input[^<>]{{0,200}}value=.?(?:i )?(?:{_ACCEPT})"
_ABOUT_COOKIES = r"\bcookies\b|\bconsent"
_PLACEHOLDER = (
    r"\W*(?:(?:loading|please wait|initiali[sz]ing|chargement|cargando|wird geladen|загрузка"
    r"|加载中|読み込み中)"
    r"(?:(?: \w+){1,3}(?:\.\.\.|…|,|$))?\W*){1,2}"
    r"|.{0,100}(?:(?:please|need to|must|^) ?(?:enable|turn on) javascript|(?:requires?|without) javascript"
    r"|javascript (?:is|must be|needs to be) (?:required|disabled|enabled|not)).{0,100}"
)
_ACCOUNT_FIELDS = "input:is([type=password i], form [type=email i], form [name$=mail i])"
_APP_ROOTS = (
    "#root, #app, #__next, #__nuxt, #___gatsby, #svelte, #react-root, #app-root, #q-app, #swagger-ui, "
    "app-root, [ng-app], [ng-view], [data-reactroot], main, #main, #content"
)
_MARGINS = (
    "aside, nav, header, footer, dialog, [hidden], [role=dialog], [role=complementary], [id*=sidebar i], "
    "[class*=modal i], [class*=dropdown i], [class*=widget i], #header, #footer, "
    "[class*=sidebar i]:not(body, #main, main, :has(> main, > #content))"  # a layout may be "no-sidebar"
)
# Such as a form's messages for every mishap.
_HIDDEN = '.hidden, .tw-hidden, .is-hidden, .d-none, [style*="display:none"], [style*="display: none"]'
_NO_PROSE = f"label, legend, a, button, select, script, style, noscript, h1, h2, h3, {_MARGINS}, {_HIDDEN}"
_MOUNTS = "div[id], section[id], ul[id]"
_TEMPLATES = "#app, [v-cloak], [ng-app]"  # Vue and AngularJS fill in the page's own markup
_SCRIPT = r"<script\b(?![^<>]{0,200}json)"
_EMBEDS = r"<(?:video|iframe|canvas|embed|form)\b"
_BUILDS_PAGE = (
    r"innerHTML|innerText|textContent|document\.write|appendChild|insertAdjacent|\.append\(|replaceChildren"
    r"|<script[^<>]{0,300}(?:module|app|main|bundle|chunk|index|runtime)"
    r"|(?:enable|requires?) javascript"
)

_compiled = cache(re.compile)  # patterns are compiled on first use, as most sites need few of them


def diagnose(body: Element, title: str, source: str, *, is_rendered: bool) -> Reason | None:
    """The problem of a cleaned body, if it has one. `source` is the page's HTML."""
    if body.select_one("pre") or (text := _short_text(body, source)) is None:
        return None
    headings = body.select("h1") or body.select("h2, h3")[:1]
    has_heading = bool(headings)
    names = [_words(heading.text) for heading in headings[:3]] or [_words(text[:200])]
    parts = [_words(part) for part in _TITLE_PARTS.split(title)]
    if _is_challenge(names + parts, text, source):
        return Reason.CHALLENGE
    if body.has_class("error404") or _is_missing(names, parts, text, has_heading=has_heading):
        return Reason.SOFT_404
    is_about_consent = _any_matches(_CONSENT, names + parts[:1]) and _contains(_ABOUT_COOKIES, text)
    if is_about_consent and (_contains(_ACCEPT, _labels(body)) or _contains(_ACCEPT_INPUT, source)):
        return Reason.CONSENT_WALL
    if _leads_to_login(body, names, text):
        return Reason.FORM
    if _is_notice(names, text) or _is_php_error(text, source, has_heading=has_heading):
        return Reason.UNAVAILABLE
    if _is_shell(body, source, has_heading=has_heading, is_rendered=is_rendered):
        return Reason.EMPTY_SHELL
    was_only_a_banner = not text and _contains(_ABOUT_COOKIES, source) and _contains(_ACCEPT_BUTTON, source)
    return Reason.CONSENT_WALL if was_only_a_banner else None


def _short_text(body: Element, source: str) -> str | None:
    """The body's text, or None if it has more than _MAX_TEXT outside links. The cheaper tests come first."""
    if len(source) > 30 * _MAX_TEXT:
        paragraphs = (each.text for each in body.iter_elements("p") if not each.matches("a *, :has(a, p)"))
        if any(length > _MAX_TEXT for length in accumulate(map(_visible_length, paragraphs))):
            return None
    if len(raw := body.text) > 50 * _MAX_TEXT:
        return None
    links = [link.text for link in body.select("a")]
    if _visible_length(raw) - _visible_length("".join(links)) > _MAX_TEXT:
        return None
    text = collapse(" ".join(body.strings)).replace("’", "'")
    return text if len(text) - sum(map(len, map(collapse, links))) <= _MAX_TEXT else None


def is_form(document: Document, title: str) -> bool:
    """Whether an uncleaned page is little more than a form to sign in, register or reset a password."""
    if not (fields := document.select(_ACCOUNT_FIELDS)):
        return False
    has_password = any(field.matches("[type=password i]") for field in fields)
    body = body_of(document)
    headings = (each for each in body.iter_elements(("h1", "h2", "h3")) if not each.closest(_MARGINS))
    heading = min(headings, key=lambda each: each.tag, default=None)
    name = _words(f"{_TITLE_PARTS.split(title)[0]} {heading.text if heading else ''}")
    if not (has_password or _contains(_LOST_PASSWORD, name)):
        return False
    is_named = has_password and _contains(_SIGN_IN, name)
    if not is_named and all(field.closest(_MARGINS) for field in fields):
        return False
    prose = ""
    for node in filter(_is_prose, body.descendants):
        prose += f" {text_of(node)}"
        if len(prose) > _MAX_AROUND_A_FORM:
            return False
    return is_named or not has_password or len(prose) < _MAX_BARE or _contains(_SIGN_IN, _words(prose))


def _is_prose(node: Node) -> bool:
    has_words = type(node) is Text and bool(node.data.strip())
    return has_words and type(node.parent) is Element and not node.parent.closest(_NO_PROSE)


def _leads_to_login(body: Element, names: list[str], text: str) -> bool:
    """Whether the page only demands a login, and leaves the form to another."""
    is_demand = len(text) < _MAX_AROUND_A_FORM and _any_matches(_MEMBERS_ONLY, names)
    return is_demand and _contains(_LOG_IN, _labels(body)) and not _contains(_EXPLAINS, text)


def _is_notice(names: list[str], text: str) -> bool:
    """Of an outage, or that the visitor lacks the rights."""
    if len(text) >= _MAX_NOTICE or _contains(_EXPLAINS, text):
        return False
    return _any_matches(_OUTAGE, names) or (_any_matches(_REFUSAL, names) and _contains(_LACKS_RIGHTS, text))


def _is_php_error(text: str, source: str, *, has_heading: bool) -> bool:
    """PHP may die after a heading. Then only its own markup tells its message from an article about one."""
    if not _contains(_PHP_ERROR, text):
        return False
    return "error</b>:" in source or not (has_heading or _contains(_EXPLAINS, text))


def _visible_length(text: str) -> int:
    return len(text) - sum(map(text.count, " \n\t\xa0"))


def _is_challenge(names: list[str], text: str, source: str) -> bool:
    is_suspect = len(text) < _MAX_CHALLENGE and any(sign in source for sign in _CHALLENGE_SUBSTRINGS)
    if is_suspect and _contains(_CHALLENGE_PAGE, source):
        return True
    if not _any_matches(_CHALLENGE, names) or _contains(_EXPLAINS, text):
        return False
    says_no_more = "just a moment" in names and len(text) < 20
    return says_no_more or _contains(_CHALLENGE_WORDS, text) or _contains(_CHALLENGE_WIDGET, source)


def _is_missing(names: list[str], title_parts: list[str], text: str, *, has_heading: bool) -> bool:
    """Whether the headings in `names`, or the title, say that the page was not found."""
    named = list(filter(_compiled(_NOT_FOUND).fullmatch, names + title_parts))
    if not named or _contains(_EXPLAINS, text):
        return False
    # "404" alone may be the name of a room, a product or an issue, so the text has to agree.
    is_confirmed = len(text) < _MAX_BARE or _contains(_MISSING, _words(text))
    if has_heading and not _any_matches(_NOT_FOUND, names):
        return is_confirmed
    return is_confirmed or set(named) != {"404"}


def _labels(body: Element) -> str:
    return " ".join(control.text for control in body.select("button, a"))


def _is_shell(body: Element, source: str, *, has_heading: bool, is_rendered: bool) -> bool:
    """Whether scripts would have to run to give content. A picture or a video is content."""
    if not _contains(_SCRIPT, source):
        return False
    is_waiting = False
    content = 0  # characters of real text; any text in a paragraph, an item or a cell is enough
    for node in body.descendants:
        parent = node.parent
        if type(node) is not Text or type(parent) is not Element or not (text := text_of(node)):
            continue
        if _is_placeholder(text, parent):
            is_waiting = True
        elif not parent.closest("header, aside, h1, a, button, .header, #header, .footer, #footer"):
            content += _MIN_CONTENT if parent.closest("p, li, td, dd") else len(text)
            if content >= _MIN_CONTENT:
                return False
    empty_roots = (root for root in body.select(_APP_ROOTS) if not root.text.strip())
    if is_waiting or any(not root.select_one("img") for root in empty_roots):
        return True
    if content or body.select_one("img:not(header *)") or _contains(_EMBEDS, source):
        return False
    if is_rendered and has_heading and body.select_one("li a"):  # its scripts had nothing to add to the list
        return False
    empty = (element for element in body.iter_elements() if not element.text.strip())
    has_mount = any(element.tag not in HTML_TAGS or element.matches(_MOUNTS) for element in empty)
    return has_mount or (not has_heading and _contains(_BUILDS_PAGE, source))


def _is_placeholder(text: str, parent: Element) -> bool:
    """Whether a text is an unfilled template, or a notice such as "Loading" or "Enable JavaScript"."""
    if "{{" in text:
        return bool(parent.closest(_TEMPLATES)) and not parent.closest("code")
    is_title = parent.tag == "h1" and text[-1].isalpha()
    return not is_title and _any_matches(_PLACEHOLDER, [text[:300].lower()])


def _words(text: str) -> str:
    return _PUNCTUATION.sub(" ", text[: 2 * _MAX_TEXT].lower()).strip()


def _any_matches(pattern: str, names: list[str]) -> bool:
    return any(map(_compiled(pattern).fullmatch, names))


def _contains(pattern: str, text: str) -> bool:
    return _compiled(pattern, re.IGNORECASE).search(text) is not None
