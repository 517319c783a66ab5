from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from pin_identity.local import programs
from tests.support.waiting import until


class Brokers:
    """Starts these Kafka nodes as one cluster, numbered from 1. The `stack` stops them."""

    def __init__(self, nodes, stack):
        self.nodes = dict(enumerate(nodes, 1))
        self.address = ",".join(node.address for node in nodes)
        voters = ",".join(f"{number}@{node.controller}" for number, node in self.nodes.items())
        for number, node in self.nodes.items():
            node.properties |= {"node.id": number, "controller.quorum.voters": voters}
            node.launch()
            stack.callback(lambda node=node: programs.stop(node.process, patience=1))

        def all_have_joined():
            return (seen := self._metadata()) and len(seen.brokers) == len(nodes)

        until(all_have_joined, seconds=180, pause=1)

    def leader(self, topic, partition):
        """Waits until all hold every partition, so that the cluster can lose one."""

        def in_step():
            topics = seen.topics.values() if (seen := self._metadata()) else []
            copies = {len(p.isrs) for each in topics for p in each.partitions.values()}
            return copies == {len(self.nodes)} and seen.topics[topic].partitions[partition].leader

        return self.nodes[until(in_step, seconds=300, pause=1)]

    def _metadata(self):
        client = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        try:
            return client.list_topics(timeout=3)
        except KafkaException:
            return None
