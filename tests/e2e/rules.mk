test-programs: $(BUILD)/gen/perfetto_pb2.py
