"""The few fields of TensorFlow's Event message that matter here, without TensorFlow."""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_MESSAGES: dict[str, list[tuple[str, int, Any]]] = {  # A field's name, number and type; a list repeats.
    "Tensor": [("string_val", 8, [_Field.TYPE_BYTES])],
    "Head": [(name, at, _Field.TYPE_DOUBLE) for at, name in enumerate(("min", "max", "num", "sum", "squares"), 1)],
    "Value": [
        ("tag", 1, _Field.TYPE_BYTES),
        ("simple_value", 2, _Field.TYPE_FLOAT),
        ("histo", 5, "Head"),
        ("tensor", 8, "Tensor"),
    ],
    "Summary": [("value", 1, ["Value"])],
    "Event": [("wall_time", 1, _Field.TYPE_DOUBLE), ("step", 2, _Field.TYPE_INT64), ("summary", 5, "Summary")],
}


def _event_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="mlagents_monitor.proto", package="mlagents_monitor")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, number, kind in fields:
            field = message.field.add(name=field_name, number=number, label=_Field.LABEL_OPTIONAL)
            if isinstance(kind, list):
                field.label, kind = _Field.LABEL_REPEATED, kind[0]
            if isinstance(kind, str):
                field.type_name, kind = f".mlagents_monitor.{kind}", _Field.TYPE_MESSAGE
            field.type = kind
    return message_factory.GetMessages([file])["mlagents_monitor.Event"]


EventMessage = _event_class()
