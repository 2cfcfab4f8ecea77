def publish(firelane, tag, prerelease):
    release = {"tag_name": tag, "prerelease": prerelease, "html_url": f"https://code.example.com/{tag}"}
    payload = {"action": "published", "release": release, "repository": {"full_name": "acme/app"}}
    return firelane.webhook("announce-release", payload, {"X-GitHub-Event": "release"})


def test_a_release_is_announced_and_a_prerelease_is_not(firelane):
    slack = firelane.stand_in("slack.com", body={"ok": True, "ts": "1700000000.000100"})
    firelane.secret("slack-token", "xoxb-test")
    firelane.apply("release-notice.yaml")

    firelane.wait_run(publish(firelane, "v2.0-rc1", prerelease=True), "skipped")
    firelane.wait_run(publish(firelane, "v2.0", prerelease=False), "succeeded")

    (message,) = slack.requests
    assert message.path == "/api/chat.postMessage"
    assert message.json["channel"] == "#releases"
    assert message.json["text"] == "acme/app v2.0 is out: https://code.example.com/v2.0"
