import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalkit.models.redaction import MARK, redact, redacted, redaction_rules

# Made-up secrets, in pieces so that no scanner takes them for real ones.
BODY = "Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4fGh7j"
PEM = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n{BODY}==\n-----END RSA PRIVATE KEY-----"
SECRETS = [
    *[
        ("use {} now", prefix + BODY)
        for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "ghp_", "hf_", "xoxb-")
    ],
    *[("用{}调用", prefix + BODY) for prefix in ("sk-", "github_pat_", "AIza", "glpat-", "sk_live_", "LTAI")],
    ("key\n{}", "sk-" + "abcdefghijklmnopqrstuvwx"),
    ("id {}.", "AKIA" + "ABCDEFGH23456789"),
    ("jwt {} end", "eyJ" + "hbGciOiJIUzI1.eyJzdWIiOiIxMjM0.SflKxwRJSMeKKF2QT4"),
    ("before\n{}\nafter", PEM),
    ("{}\n\nUser: and then?", PEM.partition("\n-----END")[0]),
    ("Authorization: Bearer {}", "abcdefgh"),
    ('-H "authorization: Basic {}"', "dXNlcjpwYXNz"),
    ("sent Bearer {} twice", BODY),
    ("postgres://{}@db.example:5432/app", "admin:hunter2"),
    ("redis://{}@cache.example", ":p@ss:word"),
    ("mysql://{}@db.example/app", "root:ab/cd#9"),
    ("https://{}@git.example/repo.git", BODY),
    ("https://api.example/v1?page=2&access_token={}&x=1", "abc123def"),
    ("password={} and go", "hunter2"),
    ("DB_PASSWORD={}\nDB_HOST=db", "swordfish"),
    ("export DB_PASS={}", "swordfish"),
    ("password: {}\nuser: ann", "swordfish"),
    ("password: {} is what I use", "hunter2"),
    ('{{"password": "{}", "user": "ann"}}', "correct horse battery"),
    ("password = '{}'", "x"),
    ("My password is {}, sadly.", "Tr0ub4dor&3"),
    ("The password is {}.", "hunter2"),
    ("**Password:** {}", "hunter2!"),
    ("Server=db;Pwd={};Timeout=3", "secret"),
    ("数据库密码是{}，别外传", "Abc@12345"),
    ("密码：{}", "qwerty"),
    ("密码：{}，请保存", "qwerty"),
    ("mysql -u root -p{} shop", "hunter2"),
    ("curl -s -u ann:{} https://a.example", "hunter2"),
    ("login --password {} --yes", "hunter2"),
    ("api_key = '{}'", "0123456789abcdef0123456789abcdef"),
    ("API key: {}.", "9f8e7d6c5b4a"),
    ("AWS_SECRET_ACCESS_KEY={}", "wJalrXUtn/K7MDENG/bPxRfiCY"),
    ("client_secret: {}", BODY),
    ("token={}", "a1b2c3d4e5f6"),
    ("密钥为{}。", BODY),
]
ORDINARY = [
    "commit 3c585b3a9f0e4d7c8b1a2f3e4d5c6b7a8f9e0d1c, sha256 " + "ab12" * 16,
    "request 123e4567-e89b-12d3-a456-426614174000, order 20240301123456789",
    "task-management-system-2024-edition, risk-assessment-framework-v2, sk-learn-compatible-estimator",
    "max_tokens=4096, prompt_tokens: 12345678, token: the smallest unit, one token is 4 characters",
    "The password is incorrect. Reset your password: it expires. The password was changed.",
    "The password is 12 characters long.",
    "password = os.environ['DB_PASSWORD']\ntoken = tokenizer.next_token2()\npassword=password",
    "def login(user: str, password: str) -> None:\nPASSWORD=$DB_PASSWORD\napi_key=${KEY}\npassword: null",
    "if password == other: pass\nPWD=/home/ann\nOLDPWD=/tmp",
    "http://localhost:8080/a@b, https://example.com:443?mail=a@b.com, git@github.com:a/b.git, ssh://git@host/x",
    "访问http://localhost:8080，或写信给ann@example.com。密码是必填项，密码为8位以上，令牌是一种凭证。",
    "The bearer of bad news; a basic understanding; the secret is consistency. ?key=name&sort=2",
    "-----BEGIN PUBLIC KEY-----\n" + BODY + "\n-----END PUBLIC KEY-----",
]


@pytest.mark.parametrize(("frame", "secret"), SECRETS)
def test_only_the_secret_goes(frame, secret):
    assert redact(frame.format(secret)) == frame.format(MARK)
    assert redact(frame.format(MARK)) == frame.format(MARK)


@pytest.mark.parametrize(("frame", "secret"), SECRETS)
def test_a_secret_inside_json_goes_and_leaves_valid_json(frame, secret):
    reply = json.dumps({"summary": frame.format(secret)}, ensure_ascii=False)
    assert json.loads(redact(reply)) == {"summary": frame.format(MARK)}


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(text):
    assert redact(text) == text


def test_rules_can_be_added_or_turned_off():
    text = "staff E-1234, password=hunter2"
    assert redact(text, {"staff number": r"E-(\d{4})"}) == f"staff E-{MARK}, password={MARK}"
    assert redact(text, False) == text
    with pytest.raises(ValueError, match="'mine' is not a regular expression"):
        redact(text, {"mine": "("})


def test_overlapping_rules_leave_one_mark():
    result = redacted("abcdefg", {"first": "bcd", "second": "cdef", "inner": "c"})
    assert result.text == f"a{MARK}g"
    assert result.locate(MARK) == (1, 6)


def test_a_part_never_shows_half_a_secret():
    text = f"Keys follow.\n{PEM}\nDone."
    part = redacted(text, redaction_rules()).part(text.index(BODY), len(text))
    assert part.text == f"{MARK}\nDone."
    assert text[slice(*part.locate("Done"))] == "Done"


@given(st.lists(st.integers(0, 30), min_size=1, max_size=12), st.data())
def test_offsets_refer_to_the_original(lengths, data):
    text = " ".join(f"w{at}x {'#' * length}" for at, length in enumerate(lengths))
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    part = redacted(text, {"hashes": "#+"}).part(start, end)
    assert "#" not in part.text
    for at in range(len(lengths)):
        span = text.index(word := f"w{at}x"), text.index(word) + len(word)
        assert part.locate(word) == (span if start <= span[0] and span[1] <= end else None)
