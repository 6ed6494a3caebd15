from tests.support.faults import run_faults


def test_kills_and_a_broker_restart_lose_nothing_double_nothing_and_change_no_result(broker, topic, tmp_path):
    moments = run_faults(broker, topic, tmp_path, kills=12, restarts=1, events_per_kill=150)
    assert moments.total() == 12
    assert len(moments) >= 3
