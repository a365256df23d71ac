import pytest

from sitecrawl.convert.html import extract

URL = "https://example.com/"
NAV = '<header><a href="/">Brand</a><nav><a href="/a">Products</a></nav></header>'
FOOTER = "<footer><p>Copyright Brand Ltd. All rights reserved in every country.</p></footer>"
SCRIPT = '<script src="/x.js"></script>'


@pytest.mark.parametrize(
    ("problem", "html"),
    [
        ("soft_404", "<title>404 Not Found</title><h1>Not Found</h1><p>The requested URL was not found."),
        ("soft_404", f"<title>Brand</title>{NAV}<h1>Oops! Page not found.</h1><a href=/>Home</a>{FOOTER}"),
        ("soft_404", "<title>Page not found | Brand</title><h1>Oh no</h1><p>We couldn’t find that page."),
        ("soft_404", "<h1>404</h1><p>The page you are looking for does not exist."),
        ("soft_404", "<h1>Seite nicht gefunden</h1>"),
        ("soft_404", "<p>Sorry, this page could not be found.</p>"),
        (
            "challenge",
            f"<title>Just a moment...</title><noscript>Enable JavaScript and cookies</noscript>{SCRIPT}",
        ),
        (
            "challenge",
            "<title>Attention Required! | Cloudflare</title><p>Please complete the security check.",
        ),
        ("challenge", '<h1>Are you a robot?</h1><div class="g-recaptcha"></div>'),
        ("challenge", "<h1>Checking your browser before accessing example.com</h1><p>Please wait."),
        ("challenge", "<h1>Access Denied</h1><p>Reference #18.2d"),
        (
            "consent_wall",
            "<h1>Before you continue</h1><p>We use cookies and data.</p><button>Accept all</button>",
        ),
        (
            "consent_wall",
            '<div id="consent"><h1>We value your privacy</h1>We use cookies.<button>I agree</button>',
        ),
        ("consent_wall", '<div class="cookie-wall"><p>We use cookies.</p><button>Accept</button></div>'),
        ("unavailable", "<h1>Down for maintenance</h1><p>We will be back shortly."),
        ("unavailable", "Briefly unavailable for scheduled maintenance. Check back in a minute."),
        ("unavailable", f"{NAV}<h1>We’ll be back soon!</h1>{FOOTER}"),
        ("empty_shell", f'<div id="root"></div>{SCRIPT}'),
        ("empty_shell", '<div id="app"><h1>{{ name }}</h1><p>{{ text }}</p></div>' + SCRIPT),
        ("empty_shell", f'{NAV}<main><div id="app"></div></main>{FOOTER}{SCRIPT}'),
        ("empty_shell", f"{NAV}<h1>Prices</h1><p>Loading…</p>{FOOTER}{SCRIPT}"),
        ("empty_shell", f"<p>You need to enable JavaScript to run this app.</p>{SCRIPT}"),
        ("empty_shell", f"<body><noscript>Please enable JavaScript.</noscript><my-shop></my-shop>{SCRIPT}"),
        *[("empty_shell", blank) for blank in ("", " \n", "<title>Tides</title><body><div></div>")],
        ("empty_shell", f'<redoc spec-url="/api.json"></redoc>{SCRIPT}'),
        ("empty_shell", f'{NAV}<h1>API</h1><redoc spec-url="/api.json"></redoc>{SCRIPT}'),
        ("empty_shell", '<frameset><frame src="/menu"><frame src="/text"></frameset>'),
        ("empty_shell", '<body><script>document.write("<p>Hello")</script>'),
    ],
)
def test_a_response_that_is_not_the_page(problem, html):
    assert extract(html, URL).problem == problem


@pytest.mark.parametrize(
    "html",
    [
        f"<h1>Hi</h1>{SCRIPT}",
        f'<p>Hi.</p><div id="app"></div>{SCRIPT}',
        f'<img src="/poster.png">{SCRIPT}',
        f"{NAV}<main></main>{FOOTER}",
        f"<h1>Loading docks</h1>{SCRIPT}",
        f"<h1>Docks</h1><p>Loading takes an hour.</p>{SCRIPT}",
        f"<h1>Help</h1><p>To enable JavaScript, open the settings of your browser.</p>{SCRIPT}",
        "<h1>How to fix 404 errors</h1><p>Your visitors see “Page not found”.",
        "<h1>404 Not Found</h1><p>This status code tells a client that nothing is there.",
        f"<h1>Page not found</h1><p>{'A novel about a lost librarian. ' * 60}",
        "<title>404 | Rooms</title><h1>404</h1><p>A double room on the fourth floor.",
        "<h1>Maintenance</h1><p>Oil the chain once a month.",
        "<h1>502 Bad Gateway</h1><p>This status code comes from a proxy.",
        "<h1>Lost and not found</h1><p>A poem.",
        "<h1>CAPTCHAs</h1><p>They ask you to verify you are human.",
        '<h1>Contact</h1><form><label>I am not a robot</label><div class="g-recaptcha"></div></form>',
        "<h1>Just a moment</h1><p>A song from our first album.",
        "<h1>Cookie policy</h1><p>We use cookies.</p><button>Accept</button>",
        '<h1>Hi</h1><p>Short.</p><div class="cookie-bar"><h2>We use cookies</h2><button>Accept</button>',
    ],
)
def test_a_real_page_is_not_flagged(html):
    assert extract(html, URL).problem is None


@pytest.mark.parametrize("heading", ["Permission Denied", "403 Forbidden", "Permission error"])
@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Sorry, you don't have enough rights to continue.", "unavailable"),
        ("You do not have permission to read this page, for the following reason:", "unavailable"),
        ("Sorry, you’re not allowed in here.", "unavailable"),
        ("The user ann is not authorized to view this page.", "unavailable"),
        ("Run chmod on the file first.", None),
        ("The client is known, but is not allowed to use the resource.", None),
        ("Sent when you are not allowed to change a tide table.", None),
        ("Ask for a new key if you don't have access to the project.", None),
    ],
)
def test_a_refusal_is_no_page_but_advice_on_one_is(heading, text, problem):
    assert extract(f"<h1>{heading}</h1><p>{text}</p>", URL).problem == problem


@pytest.mark.parametrize(
    ("html", "problem"),
    [
        ("<h1>Login required</h1>Please <a href=/in>log in</a> to view other pages.", "form"),
        (f"{NAV}<h1>Members only</h1><p><a href=/sso>Sign in with your company</a>{FOOTER}", "form"),
        ("<h2>Please sign in to continue</h2><button>Sign in</button>", "form"),
        *(
            (
                f"""<h3>Menu</h3><div id=header><h1>Tracker</h1></div>
                <div class=no-sidebar><div id=content>{form}</div></div>
                <div id=footer>Powered by Tracker</div><p style="display:none">Loading, one moment""",
                "form",
            )
            for form in (
                "<form><label>Login</label><input type=password></form>",
                "<h2>Register</h2><form><input type=password> At least eight characters.</form>",
                "<h2>Lost password</h2><form><input name=mail></form>",
            )
        ),
        ("<h1>Members only</h1><p>Our Friday regatta. <a href=/boats>See the boats</a>.", None),
        ("<h1>Login required</h1><p>This means that you must <a href=/in>log in</a> again.", None),
        (f"<h1>Login required</h1><p><a href=/in>Log in</a> first. {'The tables are ours. ' * 30}", None),
        ("<h1>Tides</h1><p>Twice a day. <a href=/in>Log in</a> to comment.", None),
    ],
)
def test_a_page_that_only_leads_to_a_login_counts_as_its_form(html, problem):
    assert extract(html, URL).problem == problem
