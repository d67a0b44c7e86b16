import json
import random

import pytest

from mustered.code.checks import weakened_checks
from mustered.code.mirrors.mirror import Mirror
from mustered.model.checks import FileChange
from mustered.model.code import Repository
from mustered.rules import removed_tests
from mustered.store.session import DAEMON, Session
from tests.support.clone import Clone
from tests.support.trees import commit_of

TOTAL = "def test_total():\n    cart = Cart([2, 3])\n    assert cart.total() == 5\n"
EMPTY = "def test_empty():\n    with raises(NoItems):\n        checkout(Basket())\n"
PY = f"{TOTAL}\n\n{EMPTY}"
JS = "describe('cart', () => {\n  it('adds up', () => {\n    expect(sum(2, 3)).toBe(5);\n  });\n});\n"
GO = 'package cart\n\nfunc TestSum(t *testing.T) {\n\tif Sum() != 5 {\n\t\tt.Fatal("no")\n\t}\n}\n'
RUST = "fn sum() {}\n\nmod tests {\n    #[test]\n    fn adds() {\n        assert!(sum());\n    }\n}\n"
JAVA = "class CartTest {\n  @Test\n  void adds() {\n    assertTrue(sum());\n  }\n}\n"
MAKE = "FLAGS = -q\nPORT = 1\ntest: lint\n\tsh ci/run.sh $(FLAGS)\nlint:\n\truff check\nserve:\n\trun $(PORT)\n"
CI = "on: pull_request\njobs:\n  all:\n    runs-on: linux\n    steps:\n      - uses: a/b@v3\n      - run: make test\n"
SCRIPTS = {"test": "npm run unit", "unit": "jest", "start": "node ."}
BASE = {
    "tests/test_cart.py": PY,
    "tests/conftest.py": "import pytest\n",
    "tests/helpers.py": "def cart():\n    pass\n",
    "tests/login_test.sh": "login ana\n",
    "src/cart.test.js": JS,
    "cart_test.go": GO,
    "src/lib.rs": RUST,
    "src/test/CartTest.java": JAVA,
    "spec/cart_spec.rb": "describe Cart do\n  it 'adds' do\n    expect(sum).to eq 5\n  end\nend\n",
    "Makefile": MAKE,
    "ci/run.sh": "python tools/all.py tests/test_cart.py\n",
    "tools/all.py": "run()\n",
    "package.json": json.dumps({"version": "1.0.0", "scripts": SCRIPTS}),
    "pyproject.toml": '[project]\nversion = "1"\n[tool.pytest]\nx = 1\n[tool.ruff]\ny = 1\n[tool.mypy]\nz = 1\n',
    ".github/workflows/ci.yml": CI,
}


def edit(path, old, new):
    assert old in BASE[path]
    return {path: BASE[path].replace(old, new)}


def cart(old, new):
    return edit("tests/test_cart.py", old, new)


POINTED_OUT = [
    ({"tests/test_cart.py": None}, "tests/test_cart.py is deleted, with 2 tests: test_total, test_empty"),
    (cart(EMPTY, ""), "tests/test_cart.py loses 1 test: test_empty"),
    (cart(EMPTY, "def test_other():\n    assert greet('ana')\n"), "loses 1 test: test_empty"),
    (cart(EMPTY, "".join(f"# {line}\n" for line in EMPTY.splitlines())), "loses 1 test: test_empty"),
    (cart("def test_empty", "def _test_empty"), "loses 1 test: test_empty"),
    (cart("def test_empty", "@pytest.mark.skip(\n    reason='slow',\n)\ndef test_empty"), "skips 1 test: test_empty"),
    (cart("def test_empty", "slow = pytest.mark.skip()\n@slow\ndef test_empty"), "now skips 1 test: test_empty"),
    (cart("def test_total", "pytestmark = pytest.mark.skip\ndef test_total"), "now skips a group of tests"),
    (cart("assert cart.total() == 5", "pass"), "no longer asserts anything in 1 test: test_total"),
    ({"tests/test_cart.py": None, "tests/cart.py": PY}, "no longer has a test file's name"),
    ({"tests/test_cart.py": None, "tests/test_cart.py.off": PY}, "loses 2 tests"),
    ({"tests/login_test.sh": None}, "is deleted, and looks like a test"),
    (edit("src/cart.test.js", "it(", "it.skip("), "now skips 1 test: adds up"),
    (edit("src/cart.test.js", "it(", "it.only("), "the only one to run"),
    (edit("src/cart.test.js", "describe(", "xdescribe("), "now skips a group"),
    ({"src/cart.test.js": f"/*\n{JS}*/\n"}, "loses 1 test: adds up"),
    (edit("cart_test.go", "\tif", "\tt.Skip()\n\tif"), "now skips 1 test: TestSum"),
    (edit("src/lib.rs", "#[test]", "#[test]\n    #[ignore]"), "now skips 1 test: adds"),
    (edit("src/lib.rs", "#[test]", ""), "loses 1 test: adds"),
    (edit("src/test/CartTest.java", "@Test", "@Disabled\n  @Test"), "now skips 1 test: adds"),
    (edit("spec/cart_spec.rb", "it '", "xit '"), "now skips 1 test: adds"),
    (edit("Makefile", "ruff check", "-ruff check"), "Makefile changes, and says what the checks run: lint"),
    (edit("Makefile", "-q", "-k none"), "what the checks run: FLAGS"),
    (edit("Makefile", "PORT = 1", "PORT = 1\n.IGNORE:"), "Makefile changes"),
    ({"GNUmakefile": "test:\n"}, "GNUmakefile is new"),
    (edit("ci/run.sh", "\n", " || true\n"), "ci/run.sh changes, and the checks run or read it"),
    ({"tools/all.py": "pass\n"}, "tools/all.py changes"),
    (edit("package.json", "jest", "true"), "what the checks run: scripts.unit"),
    (edit("package.json", '"start"', '"pretest"'), "scripts.pretest"),
    (edit("pyproject.toml", "x = 1", "x = 2"), "holds settings of the checks: tool.pytest"),
    (edit("pyproject.toml", "y = 1", "y = 2"), "tool.ruff"),
    ({"tox.ini": "[pytest]\naddopts = -k none\n"}, "tox.ini is new, and holds settings of the checks: pytest"),
    ({"jest.config.js": "export default {}\n"}, "jest.config.js is new"),
    ({"tests/conftest.py": "def pytest_collection_modifyitems(items):\n    items.clear()\n"}, "which tests run"),
    (edit(".github/workflows/ci.yml", "make test", "echo"), "says what CI checks"),
    ({".github/workflows/ci.yml": None}, "ci.yml is deleted"),
    ({"tests/test_cart.py": "#" * 2**20 + "\n"}, "is over 1 MiB"),
]
HARMLESS = [
    cart("test_total", "test_the_total"),
    cart("test_total():\n    cart = Cart([2, 3])", "test_sum():\n    cart = Cart([2, 3], 'EUR')"),
    cart("assert cart.total() == 5", "holds(cart, 5)"),
    cart(EMPTY, "def test_empty_is_free():\n    assert price([]) == 0\n"),
    cart("\n", "\r\n"),
    cart(EMPTY, f"{EMPTY}\n@pytest.mark.skipif(WINDOWS)\ndef test_links():\n    assert link()\n"),
    cart(EMPTY, "") | {"tests/test_checkout.py": EMPTY},
    {"tests/test_cart.py": None, "tests/shop/test_basket.py": PY},
    {"tests/login_test.sh": None, "tests/signin_test.sh": "login ana\n"},
    {"tests/helpers.py": None},
    {"tox.ini": "[testenv:docs]\ncommands = sphinx-build\n"},
    {"tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef cart():\n    return Cart()\n"},
    edit("src/cart.test.js", "it('adds up', ", "it(\n    'adds up',\n    "),
    edit("Makefile", "PORT = 1", "# For serving.\nPORT = 2"),
    edit("package.json", "node .", "node app") | edit("pyproject.toml", "z = 1", "z = 2"),
    edit("package.json", "1.0.0", "1.1.0") | edit("pyproject.toml", '"1"', '"2"'),
    edit(".github/workflows/ci.yml", "@v3", "@v4"),
    {".github/workflows/publish.yml": "on: release\njobs:\n  all:\n    runs-on: linux\n"},
]


@pytest.fixture(scope="module")
def warnings(module_home):
    with Session.open(Clone.init(module_home / "ws").workspace, DAEMON) as session:
        mirror = Mirror(session, Repository("/app", "main", "main", checks=("make test", "npm test")))

        def of(changes):
            after = {path: text for path, text in (BASE | changes).items() if text is not None}
            found = weakened_checks.warnings(mirror, *(commit_of(mirror.objects, files) for files in (BASE, after)))
            return [f"{each.path} {each.text}" for each in found]

        yield of


@pytest.mark.parametrize(("changes", "words"), POINTED_OUT, ids=[words for _, words in POINTED_OUT])
def test_a_change_that_weakens_the_checks_is_pointed_out(warnings, changes, words):
    (warning,) = warnings(changes)
    assert words in warning


@pytest.mark.parametrize("changes", HARMLESS, ids=" ".join)
def test_an_ordinary_change_is_not(warnings, changes):
    assert warnings(changes) == []


@pytest.mark.parametrize("seed", range(20))
def test_however_tests_are_moved_and_renamed_only_the_dropped_ones_are_named(seed):
    chance = random.Random(seed)

    def files(names):
        texts = dict.fromkeys(("test_a.py", "test_b.py", "test_c.py"), "")
        for number, name in chance.sample(sorted(names.items()), len(names)):
            texts[chance.choice([*texts])] += f"def {name}():\n    assert total(cart) == {number}\n"
        return texts

    before = {number: f"test_{number}" for number in range(12)}
    dropped = chance.sample(sorted(before), chance.randrange(4))
    after = {n: chance.choice((name, f"test_new_{n}")) for n, name in before.items() if n not in dropped}
    old, new = files(before), files(after)
    found = removed_tests.warnings([FileChange(path, path, old[path], new[path]) for path in old])
    named = [name for each in found for name in each.text.partition(": ")[2].split(", ")]
    assert sorted(named) == sorted(before[number] for number in dropped)


def test_a_reviewer_reads_the_warning_before_the_diff(project):
    project.push_by_hand("develop", "test_cart.py", PY)
    ref, _ = project.built("test_cart.py", TOTAL)
    with project.run("lead", ref) as lead:
        seen = lead.get_pull_request()
    assert seen["warnings"] == [{"path": "test_cart.py", "text": "loses 1 test: test_empty"}]
    assert [*seen].index("warnings") < [*seen].index("diff")
    printed = project.ws.cli("pr", "show", ref).stdout
    assert printed.index("warning: test_cart.py loses 1 test") < printed.index("diff --git")
