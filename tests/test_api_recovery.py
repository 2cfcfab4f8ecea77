"""Starting the API on a database and a topic that disagree."""

from firelane_testing.waiting import eventually
from tests.api_calls import LOG, problem

ONLY_WEBHOOKS = dict.fromkeys(("ingest-email", "scheduler", "runner", "notifier"), 0)


def forget(firelane, id):
    """As a backup from before the automation would have it."""
    firelane.sql("delete from automations where id = :id", id=id)
    firelane.sql("delete from entries where key = :key", key=f"automation/{id}")


def test_a_start_replaces_the_token_and_makes_the_topic_match_its_own_database(deploy):
    firelane = deploy(ONLY_WEBHOOKS)
    ghost, reverted, stranger = (firelane.add(LOG) for _ in range(3))
    ids = {name: firelane.automation(name)["id"] for name in (ghost, reverted, stranger)}
    key = f"automation/{ids[reverted]}"
    backup = firelane.sql("select revision, value from entries where key = :key", key=key)[0]._asdict()
    firelane.act(reverted, "deactivate")
    eventually(lambda: firelane.post(reverted).status_code == 404)

    firelane.stop("api")
    forget(firelane, ids[ghost])
    firelane.sql(
        "update entries set revision = :revision, value = :value where key = :key", key=key, **backup
    )
    firelane.env["FIRELANE_ADMIN_TOKEN"] = "a-new-token"
    firelane.start("api")
    eventually(lambda: (firelane.post(ghost).status_code, firelane.post(reverted).status_code) == (404, 200))
    problem(firelane.api.get("/settings"), 401)
    assert firelane.api.get("/settings", headers={"authorization": "Bearer a-new-token"}).status_code == 200

    # Without the key that it left on the topic, this looks like any other database.
    firelane.stop("api")
    forget(firelane, ids[stranger])
    firelane.sql("delete from entries where key like 'database/%'")
    firelane.sql("insert into users (id, name, role, created_at) values ('other', 'other', 'admin', 0)")
    firelane.sql("delete from api_tokens")
    firelane.sql("update users set email = null")
    firelane.start("api")
    eventually(lambda: "Another database" in firelane.logs())
    assert firelane.post(stranger).status_code == 200
