"""What librdkafka does when things go wrong, as the writer and the reader of updates meet it."""

import signal
from types import SimpleNamespace

import pytest
from services import servers

from shardrec.artifacts import update_topic
from shardrec.artifacts.update_topic import Topic, TopicReader, TopicWriter
from shardrec.errors import RetryableError

HEADER = SimpleNamespace(attempt="abc", step=1)


def test_a_writer_goes_on_after_a_fatal_error():
    with servers.mock_kafka() as (address, process):
        topic = Topic(address, "weights")
        # With this guarantee, a message that times out is fatal to its producer.
        settings = {"enable.gapless.guarantee": "true", "message.timeout.ms": "1500"}
        (writer := TopicWriter(topic, settings)).write(HEADER, b"first")
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(RetryableError):
            writer.write(HEADER, b"lost")
        process.send_signal(signal.SIGCONT)
        last = writer.write(HEADER, b"last")
        reader = TopicReader(topic, {})
        assert [entry.read() for entry in reader.after(last - 1)] == [b"last"]
        reader.close()


def test_a_reader_does_not_wait_for_a_transactions_marker():
    """The mock writes no markers, so the end is put one offset later than its last message."""
    with servers.mock_kafka() as (address, _):
        TopicWriter(topic := Topic(address, "weights"), {}).write(HEADER, b"only")
        real = (reader := TopicReader(topic, {}))._consumer

        def poll(seconds):
            if not ((message := real.poll(seconds)) and message.error()):
                return message
            return SimpleNamespace(error=message.error, offset=lambda: message.offset() + 1)

        reader._consumer = SimpleNamespace(
            get_watermark_offsets=lambda *_, **__: (0, 2), assign=real.assign, poll=poll
        )
        assert [entry.read() for entry in reader.after(-1)] == [b"only"]
        assert not list(reader.after(0))
        real.close()


def test_a_timeout_names_its_cause(monkeypatch):
    pytest.importorskip("confluent_kafka")
    monkeypatch.setattr(update_topic, "SECONDS_TO_WAIT", 0.3)
    with servers.refusing_port() as port:
        topic = Topic(f"{servers.HOST}:{port}", "weights")
        with pytest.raises(RetryableError, match=r"Connection refused\.$"):
            TopicWriter(topic, {}).write(HEADER, b"lost")
        with pytest.raises(RetryableError, match=r"Connection refused\.$"):
            list((reader := TopicReader(topic, {})).after(-1))
        reader.close()
