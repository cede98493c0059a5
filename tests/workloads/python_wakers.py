"""After a line of input, one thread's op waits a hundred times for another's."""
import os
import threading
import time

import opscope

theirs, ours = os.pipe()


def consume():
    with opscope.op("consume"):
        while os.read(theirs, 1):
            pass


def send():
    os.write(ours, b"x")


consumer = threading.Thread(target=consume)
consumer.start()
print("ready", flush=True)
input()
with opscope.op("produce"):
    for _ in range(100):
        time.sleep(0.003)
        send()
    os.close(ours)
consumer.join()
