"""Makes protobuf classes from a table, and has the few fields of TensorFlow's Event message that matter here."""

from typing import Any

from google.protobuf import descriptor_pb2, message_factory

Field = descriptor_pb2.FieldDescriptorProto
_MESSAGES: dict[str, list[tuple[str, int, Any]]] = {
    "Tensor": [("string_val", 8, [Field.TYPE_BYTES])],
    "Head": [(name, at, Field.TYPE_DOUBLE) for at, name in enumerate(("min", "max", "num", "sum", "squares"), 1)],
    "Value": [
        ("tag", 1, Field.TYPE_BYTES),
        ("simple_value", 2, Field.TYPE_FLOAT),
        ("histo", 5, "Head"),
        ("tensor", 8, "Tensor"),
    ],
    "Summary": [("value", 1, ["Value"])],
    "Event": [("wall_time", 1, Field.TYPE_DOUBLE), ("step", 2, Field.TYPE_INT64), ("summary", 5, "Summary")],
}


def message_class(top: str, messages: dict[str, list[tuple[str, int, Any]]]) -> Any:
    """Make the class of the message `top`. Each field is a name, a number and a type, and a type in a list repeats."""
    package = f"mlagents_monitor.{top.lower()}"
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package)
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field_name, number, kind in fields:
            field = message.field.add(name=field_name, number=number, label=Field.LABEL_OPTIONAL)
            if isinstance(kind, list):
                field.label, kind = Field.LABEL_REPEATED, kind[0]
            if isinstance(kind, str):
                field.type_name, kind = f".{package}.{kind}", Field.TYPE_MESSAGE
            field.type = kind
    return message_factory.GetMessages([file])[f"{package}.{top}"]


EventMessage = message_class("Event", _MESSAGES)
