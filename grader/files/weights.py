"""Know a file that `torch.save` or TorchScript wrote by its first bytes, whatever its name."""

import re

# torch writes a zip whose first entry is padded by an extra field "FB". Before 1.6 it wrote a pickled magic number.
TORCH_START = re.compile(
    rb"PK\x03\x04.{26}[^\x00]{1,500}?FB.\x00|\x80.{0,12}l\xfc\x9cF\xf9 j\xa8P\x19", re.DOTALL
)
# Stands in a submission for the content of a file that may be weights, and is too large to take.
LEFT_OUT = b"This file was left out for its size."


def is_weights(content: bytes) -> bool:
    return bool(TORCH_START.match(content))
