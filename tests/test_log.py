"""The log is an audit trail."""

from edgeverify import Decision, Outcome
from edgeverify.store import log
from scenes import ANA, STRANGER, orl, photos
from waiting import wait_until


def test_openings_checks_faults_and_changes_are_all_there_and_told_apart(cli, serve, camera, monkeypatch):
    monkeypatch.setenv("SUDO_USER", "keeper")
    with serve() as door:
        door.present("0042")
        door.ask("check", name="ana")
        door.present("9999")
        camera.unplug()
        wait_until(lambda: len(cli("log", "--json", "--kind", "fault").lines) == 2)
    for command in (["enroll", "cy", *photos(STRANGER)], ["card", "remove", "0042"], ["remove", "ana"], ["unlock"]):
        cli(*command)
    entries = cli("log", "--json", "--all").lines
    assert [(e["kind"], e.get("name"), e.get("change") or e.get("part") or e["trigger"]) for e in entries[1:]] == [
        ("change", "ana", "enrolled"),
        ("change", "ben", "enrolled"),
        ("change", "ana", "card given"),
        ("opening", "ana", "card"),
        ("check", "ana", "socket"),
        ("refusal", None, "card"),
        ("fault", None, "camera"),
        ("fault", None, "camera"),
        ("change", "cy", "enrolled"),
        ("change", "ana", "card withdrawn"),
        ("change", "ana", "removed"),
        ("change", None, "lock-out ended"),
    ]
    assert entries[4]["bundle_digest"] == cli("bundle", "show", "--json").json["digest"]
    assert "removed (keeper)" in cli("log").out and "0042" not in [word for e in entries for word in e.values()]
    assert [entry["outcome"] for entry in cli("log", "--json").lines] == ["accept", "accept", "unknown_person"]


def test_an_import_logs_what_it_changed_and_a_dry_run_nothing(cli, home, tmp_path, monkeypatch):
    def changes():
        return [(e["name"], e["change"]) for e in cli("log", "--json", "--all", "--home", "door").lines[1:]]

    monkeypatch.setenv("EDGEVERIFY_PASSPHRASE", "correct horse")
    cli("people", "export", "first.evp")
    cli("people", "import", "first.evp", "--home", "door")
    cli("remove", "ana")
    cli("people", "export", "second.evp")
    cli("people", "import", "second.evp", "--home", "door", "--dry-run")
    assert changes() == [("ana", "enrolled, by an import"), ("ben", "enrolled, by an import")]
    cli("people", "import", "second.evp", "--home", "door")
    assert changes()[2:] == [("ana", "removed, by an import")]


def test_no_flood_of_one_kind_pushes_out_another_and_the_log_stays_bounded(home, monkeypatch):
    def attempt(outcome, door, **fields):
        return log.attempt(Decision(outcome=outcome, **fields), door=door, trigger=None, bundle_digest=None)

    monkeypatch.setattr(log, "FILE_BYTES", 5_000)
    log.record(home, attempt(Outcome.ACCEPT, True, name="in"), attempt(Outcome.ERROR, True, name="out", threshold=5))
    log.record(home, attempt(Outcome.LOCKED, True, name="locked"))
    floods = [attempt(outcome, False) for outcome in (Outcome.ACCEPT, Outcome.REJECT, Outcome.NO_FACE)]
    for _ in range(200):
        log.record(home, *floods, log.FaultEntry(part="camera", reason="lost"))
    assert {entry.name for _, entry in log.read(home)} == {"ana", "ben", "in", "out", "locked", None}
    assert sum(path.stat().st_size for path in home.glob("*.log")) < 45_000


def test_since_shows_everything_and_a_cut_list_says_so(cli, home):
    cli("check", "ana", *[orl(ANA, 6)] * 25)
    since, usual = cli("log", "--since", "2020-01-01"), cli("log")
    assert (since.out.count(" accept "), since.err) == (25, "")
    assert usual.out.count(" accept ") == 20 and "last 20 of 28" in usual.err
    assert "last 3 of 25" in cli("log", "--json", "--last", 3).err
