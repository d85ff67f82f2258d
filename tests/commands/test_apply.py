from decimal import Decimal
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from spotweb.fleet.models import Host, Image, Plan, Pool

FILE = """
[[pools]]
name = "lab"
notice_seconds = 60

[[hosts]]
name = "lab-1"
pool = "lab"
driver = "process"
vcpus = 16
memory_mib = 32768

[[plans]]
name = "tiny"
vcpus = 1
memory_mib = 512
hourly_price = 0.07
spot_hourly_price = "0.012"

[[images]]
name = "job"
command = ["python3", "/opt/train.py"]
"""
CREATED = "create pool lab\ncreate host lab-1\ncreate plan tiny\ncreate image job\n"


@pytest.fixture
def apply(db, tmp_path):
    def run(content, *options):
        (tmp_path / "inventory.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        call_command("apply", str(tmp_path / "inventory.toml"), *options, stdout=(printed := StringIO()))
        return printed.getvalue()

    return run


def test_it_creates_then_prints_only_changes_and_removes_nothing(apply):
    assert apply(FILE) == CREATED
    assert apply(FILE) == "No changes.\n"
    assert apply('[[pools]]\nname = "lab"\ngrace_seconds = 5') == "update pool lab: grace_seconds 30 -> 5\n"
    assert (Pool.objects.get().notice_seconds, Plan.objects.get().hourly_price) == (60, Decimal("0.07"))


def test_a_dry_run_changes_nothing(apply):
    assert apply(FILE, "--dry-run").startswith(CREATED)
    assert not Pool.objects.exists()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + FILE.replace("\n", "\r\n"),
        FILE.replace("[[pools]]", "\n\n[[Pools]]").replace('pool = "lab"', 'Pool = " LAB"').replace("proc", "Proc"),
        FILE.replace("16", '"16"').replace("512", "512.0"),
    ],
)
def test_a_file_as_people_save_it_means_the_same(apply, saved):
    assert apply(saved) == CREATED
    assert apply(FILE) == "No changes.\n"


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("notice_seconds", "notice_secs", 'pools "lab": notice_secs: is not a known key; did you mean notice_seconds?'),
        ("= 60", "= -1", 'pools "lab": notice_seconds:'),
        ("= 16", "= 1.5", 'hosts "lab-1": vcpus: must be a whole number'),
        ("= 16", "= 99999999999999999999", 'hosts "lab-1": vcpus:'),
        ("= 16", "= true", 'hosts "lab-1": vcpus: must be a whole number'),
        ("vcpus = 16", "", 'hosts "lab-1": vcpus: is missing'),
        ('pool = "lab"', 'pool = "lob"', 'hosts "lab-1": pool: "lob" is not a known pool'),
        ('"process"', '"xen"', 'hosts "lab-1": driver: cannot load the driver'),
        ("0.07", "nan", 'plans "tiny": hourly_price:'),
        ('"0.012"', '"0,012"', 'plans "tiny": spot_hourly_price:'),
        ('["python3", "/opt/train.py"]', '"python3 x"', 'images "job": command: must be a list of strings'),
        ('name = "job"', "", "images #1: name: is missing"),
        ("[[images]]", "[images]", "double brackets"),
        ("[[images]]", "[[image]]", "did you mean images?"),
        ("[[images]]", '[[pools]]\nname = "LAB"\n[[images]]', "is used by an earlier entry too"),
        ('"job"', "job", "line 21"),
        ("= 60", "= " + "[" * 5000, "nested too deeply"),
    ],
    ids=range(17),
)
def test_a_mistake_is_named_and_nothing_is_applied(apply, right, wrong, complaint):
    with pytest.raises(CommandError) as raised:
        apply(FILE.replace(right, wrong))

    assert complaint in str(raised.value)
    assert not any(model.objects.exists() for model in (Pool, Host, Plan, Image))


def test_every_mistake_is_listed_at_once(apply):
    with pytest.raises(CommandError, match=r"(?s)vcpus.*hourly_price"):
        apply(FILE.replace("= 16", "= 0").replace("0.07", "-1"))


@pytest.mark.parametrize(
    ("content", "complaint"), [(FILE.encode("utf-16"), "UTF-8"), (b"#" * 5_000_000, "4 MiB")], ids=["utf-16", "large"]
)
def test_a_file_that_cannot_be_read_is_refused_with_the_reason(apply, content, complaint):
    with pytest.raises(CommandError, match=complaint):
        apply(content)


def test_a_host_cannot_shrink_under_its_load(world, apply):
    world.create(plan="large")

    with pytest.raises(CommandError, match="vcpus: cannot shrink to 3: its servers use 4"):
        apply('[[hosts]]\nname = "node-1"\nvcpus = 3')
    assert apply('[[hosts]]\nname = "node-1"\nvcpus = 4') == "update host node-1: vcpus 8 -> 4\n"


def test_a_retired_plan_takes_no_new_servers_and_its_old_ones_still_start(world):
    server = world.create()
    world.preempt(server)

    world.apply('plans = [{ name = "small", retired = true }]')

    assert "retired" in world.owner.post("servers", {"plan": "small", "image": "debian"}).json()["message"]
    assert world.owner.post(f"servers/{server}/start").status_code == 202
