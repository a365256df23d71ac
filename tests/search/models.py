"""A real ONNX model that is small enough to write here, and an embeddings server with limits."""

import json
import struct

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from tests.website import Handler, Reply, Website

# The words of a row mean the same to the model, and any other word means next to nothing.
MEANINGS = [("car", "automobile"), ("doctor", "physician"), ("sea", "ocean")]
WORDS = {word: axis for axis, row in enumerate(MEANINGS) for word in row}


def vector_of(word):
    return [float(WORDS.get(word) == axis) for axis in range(len(MEANINGS))] + [0.01]


def write_model(folder):
    """Its one operation looks up each token's vector."""
    vocabulary = ["[UNK]", *WORDS]
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(vocabulary)}, "[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    (folder / "onnx").mkdir(parents=True)
    tokenizer.save(str(folder / "tokenizer.json"))

    def tensor(name, element_type):
        return message((1, name), (2, message((1, message((1, element_type))))))

    numbers = b"".join(struct.pack("<4f", *vector_of(word)) for word in vocabulary)
    graph = message(
        (1, message((1, b"table"), (1, b"input_ids"), (2, b"hidden"), (4, b"Gather"))),
        (2, b"lookup"),
        (5, message((1, len(vocabulary)), (1, 4), (2, 1), (8, b"table"), (9, numbers))),
        (11, tensor(b"input_ids", 7)),
        (12, tensor(b"hidden", 1)),
    )
    (folder / "onnx" / "model.onnx").write_bytes(message((1, 8), (7, graph), (8, message((2, 13)))))
    return folder


def message(*fields):
    """A protocol buffer of (field number, value) pairs. ONNX's onnx.proto says what the numbers mean."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    return b"".join(
        varint(tag << 3) + varint(value)
        if isinstance(value, int)
        else varint(tag << 3 | 2) + varint(len(value)) + value
        for tag, value in fields
    )


class PostHandler(Handler):
    do_POST = Handler.do_GET  # noqa: N815


class EmbeddingsServer(Website):
    """It means by words what the model does. `refuse` gives the status for a request's texts, or None."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = PostHandler
        self.routes["/v1/embeddings"] = self._embed
        self.options = {"embeddings_url": f"{self.origin}/v1", "embeddings_model": "tiny"}
        self.refuse = lambda texts: None
        self.embedded = []

    def _embed(self, request):
        texts = json.loads(request.rfile.read(int(request.headers["Content-Length"])))["input"]
        if status := self.refuse(texts):
            return Reply(json.dumps({"error": {"message": "too much"}}), status)
        self.embedded += texts
        vectors = [map(vector_of, text.lower().replace(".", "").split()) for text in texts]
        rows = [{"embedding": [*map(sum, zip(*each, strict=True))]} for each in vectors]
        return Reply(json.dumps({"data": rows}), content_type="application/json")
