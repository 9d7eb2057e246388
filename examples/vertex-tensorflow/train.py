"""Fits a linear model on all replicas, with nothing but what Vertex AI provides."""

import hashlib
import json
import os

import tensorflow as tf

FEATURES = 8
BATCH = 32

strategy = tf.distribute.MultiWorkerMirroredStrategy()
task = json.loads(os.environ["CLUSTER_SPEC"])["task"]
replicas = strategy.num_replicas_in_sync
print(f"{task['type']}-{task['index']} is one of {replicas} replicas")

rule = tf.random.stateless_normal([FEATURES, 1], seed=[0, 0])
with strategy.scope():
    weights = tf.Variable(tf.zeros([FEATURES, 1]), aggregation=tf.VariableAggregation.MEAN)


def step(number: tf.Tensor) -> tf.Tensor:
    """Each replica sees samples of its own, and the update is their mean."""
    replica = tf.distribute.get_replica_context().replica_id_in_sync_group
    pool = int(task["type"].removeprefix("workerpool"))
    seed = tf.stack([number, replica + 100 * pool + 10 * task["index"]])
    inputs = tf.random.stateless_normal([BATCH, FEATURES], seed=seed)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(inputs @ weights - inputs @ rule))
    weights.assign_sub(0.1 * tape.gradient(loss, weights))
    return loss


run = tf.function(lambda number: strategy.run(step, args=(number,)))
for number in range(31):
    loss = run(tf.constant(number))
    if number % 10 == 0:
        print(f"step {number} loss {float(loss):.6f}")

print("weights", hashlib.sha256(weights.numpy().tobytes()).hexdigest()[:16])
# The job ends with the primary, so that waits until all have come this far.
strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), axis=None)
if task["type"] == "workerpool0":
    path = os.environ["AIP_MODEL_DIR"] + "weights.pb"
    tf.io.write_file(path, tf.io.serialize_tensor(weights))
