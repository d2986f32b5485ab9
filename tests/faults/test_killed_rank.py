"""`hearth up` on two stages, with the real model."""

from prometheus_client.parser import text_string_to_metric_families

from tests.support.app import App

STORY = {"content": "Write a long story about a lighthouse.", "temperature": 0, "max_tokens": 80}


def test_a_reply_goes_on_after_a_rank_is_killed_and_each_rank_has_a_step_time(tmp_path):
    with App(tmp_path, pipeline_parallel=2, classifier=False) as app:
        app.console.switch_answer_cache_off()
        ada = app.admin
        whole = ada.ask(ada.new_chat(), **STORY)["content"]
        (rank,) = (each for each in app.child("engine").children() if each.environ()["RANK"] == "1")
        with ada.socket() as tab:
            tab.send("send", conversation_id=ada.new_chat(), **STORY)
            reply = tab.next("sent")["reply_id"]
            tab.wait_for_text(reply, bool)
            rank.kill()
            tab.next("waiting", lambda e: (e["waiting"] or {}).get("reason") == "recovering")
            ended = tab.ended(reply)
        assert (ended["status"], ended["content"]) == ("complete", whole)
        assert "Starting all 2 ranks again." in app.log

        families = {f.name: f for f in text_string_to_metric_families(ada.get("metrics").text)}
        samples = families["hearth_engine_rank_step_seconds"].samples
        assert {sample.labels["rank"] for sample in samples if sample.value > 0} == {"0", "1"}
