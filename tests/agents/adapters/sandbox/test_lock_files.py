from agents.adapters.sandbox.lock_files import portable_locks

MIRROR, EXTRA = "https://mirror.example/simple", "https://extra.example/simple"
PLACE = f"ab/cd/{'0' * 60}/new-1.tar.gz"


def uv_lock(registry, *urls):
    return "".join(
        f'[[package]]\nsource = {{ registry = "{registry}" }}\nsdist = {{ url = "{url}" }}\n'
        for url in urls
    )


def portable(before, after, name="uv.lock"):
    options = {"indexes": [MIRROR, EXTRA], "mirrors": [MIRROR], "known": before}
    return portable_locks({name: before}, {name: after}, **options)


def test_a_mirror_gives_way_to_the_addresses_that_the_lock_file_had():
    old = "https://files.pythonhosted.org/packages/aa/old-1.tar.gz"
    before = uv_lock("https://pypi.org/simple", old)
    mirrored = ["https://mirror.example/x/old-1.tar.gz", f"https://files.example/{PLACE}"]
    assert portable(before, uv_lock(MIRROR, mirrored[0])) == ({}, [])
    new = f"https://files.pythonhosted.org/packages/{PLACE}"
    expected = uv_lock("https://pypi.org/simple", old, new)
    assert portable(before, uv_lock(MIRROR, *mirrored)) == ({"uv.lock": expected}, [])


def test_a_mirror_that_the_lock_file_named_stays():
    after = uv_lock(MIRROR, "https://mirror.example/a-2.tar.gz")
    before = uv_lock(MIRROR, "https://mirror.example/a-1.tar.gz")
    assert portable(before, after) == ({"uv.lock": after}, [])


def test_a_lock_file_that_cannot_do_without_the_servers_index_is_withheld():
    assert portable("", uv_lock(EXTRA, "https://extra.example/a-1.tar.gz")) == ({}, ["uv.lock"])


def test_yarns_lock_file_keeps_its_own_registry():
    before = 'resolved "https://registry.yarnpkg.com/a/-/a-1.tgz"\n'
    changed, _ = portable(before, f'resolved "{MIRROR}/a/-/a-2.tgz"\n', "yarn.lock")
    assert changed == {"yarn.lock": before.replace("a-1", "a-2")}
