"""Random damage that knows each container, so that it gets past checksums to our own code."""

import io
import json
import re
import zipfile
import zlib

import numpy as np
import safetensors.numpy
from PIL import Image
from PIL.PngImagePlugin import PngInfo

_ODD_VALUES = [None, True, -1, 0, 1, 3, 2**31, 10**18, 10**400, 0.5, 1e300, float("nan")]
_ODD_VALUES += ["", "a", "\0", "\ud800", "../a", [], [[]], [1], [-1, 10**9], ["a"], {}, {"a": 1}]
_ODD_BYTES = [b"\0" * 4, b"\xff" * 4, b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\xff\xff"]
_ODD_WORDS = [b"", b"0", b"-1", b"0.5", b"1e-30", b"99999", b"2147483648", b"1e300", b"1e999"]
_ODD_WORDS += [b"9" * 400, b"nan", b"inf", b"a", b"1,2", b"1 2", b"[]", b"../a", b"\xc3\xa9"]
_TOKENS = rb"[\d.]+|$", rb"\w+", rb'(?<==")[^"]*|$'  # any text has a match of each
_OBJECTS_KEYWORD = "shapebm-objects"


def damaged(content, name, random):
    suffix = name.rpartition(".")[2]
    if suffix in _BY_SUFFIX and random.random() < 0.8:
        return _BY_SUFFIX[suffix](content, random)
    return _bytes(content, random)


def _bytes(content, random):
    # Half of it goes near the start, where the sizes are.
    start = random.randrange(min(len(content), random.choice([200, len(content)])))
    head, tail = content[:start], content[start:]
    return random.choice(
        [
            head,
            head + tail[random.randint(1, 40) :],
            head + random.randbytes(random.randint(1, 8)) + tail,
            head + bytes([tail[0] ^ 1 << random.randrange(8)]) + tail[1:],
            head + random.choice(_ODD_BYTES) + tail[4:],
        ]
    )


def _json(content, random):
    root, holders = json.loads(content), []
    pending = [root]
    while pending:
        if isinstance(node := pending.pop(), dict | list) and node:
            keys = list(node) if isinstance(node, dict) else [0, len(node) - 1]
            holders += [(node, key) for key in keys]
            pending += [node[key] for key in keys]
    holder, key = random.choice(holders)
    if random.random() < 0.15:
        del holder[key]
    else:
        holder[key] = random.choice(_ODD_VALUES)
    return json.dumps(root).encode()


def _array(array, random):
    array = np.atleast_1d(array)
    choices = [array[:0], array[1:], array[..., 1:], array[None], array.ravel(), array.T]
    if array.dtype.kind in "biuf":
        odd = random.choice([-1, 255, 1e9, np.inf, np.nan])
        with np.errstate(all="ignore"):
            choices += [np.full(array.shape, odd).astype(array.dtype), array.astype(np.int64)]
    return np.ascontiguousarray(random.choice(choices))


def _npy(content, random):
    if random.random() < 0.3:
        shape = random.choice([b"(9999999,99999)", b"(-1,)", b"(0,9999999999,1)", b"()"])
        head, _, tail = content.partition(b"\n")
        changed = re.sub(rb"\(.*\)", shape, head).rstrip(b" ").ljust(len(head))
        return changed + b"\n" + tail
    np.save(changed := io.BytesIO(), _array(np.load(io.BytesIO(content)), random))
    return changed.getvalue()


def _zip(content, random):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = random.choice([*members, *[name for name in members if name.endswith(".json")] * 8])
    members[name] = damaged(members[name], name, random)
    with zipfile.ZipFile(changed := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return changed.getvalue()


def _safetensors(content, random):
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    ours, arrays = header["__metadata__"]["shapebm"], safetensors.numpy.load(content)
    if random.random() < 0.6:
        ours = _json(ours, random).decode()
    else:
        name = random.choice(sorted(arrays))
        arrays[name] = _array(arrays[name], random)
    return safetensors.numpy.save(arrays, {"shapebm": ours})


def _png(content, random):
    """The list of objects or the header's chunk, with a true checksum."""
    if _OBJECTS_KEYWORD.encode() in content and random.random() < 0.8:
        picture, chunks = Image.open(io.BytesIO(content)), PngInfo()
        chunks.add_text(_OBJECTS_KEYWORD, _json(picture.text[_OBJECTS_KEYWORD], random).decode())
        picture.save(changed := io.BytesIO(), "PNG", pnginfo=chunks)
        return changed.getvalue()
    chunk = content[12:16] + _bytes(content[16:29], random).ljust(13, b"\0")[:13]
    return content[:12] + chunk + zlib.crc32(chunk).to_bytes(4) + content[33:]


def _text(content, random):
    """One number, word or quoted value, so that the rest still parses."""
    found = random.choice(list(re.finditer(random.choice(_TOKENS), content)))
    return content[: found.start()] + random.choice(_ODD_WORDS) + content[found.end() :]


_BY_SUFFIX = {"json": _json, "npy": _npy, "safetensors": _safetensors, "png": _png}
_BY_SUFFIX |= dict.fromkeys(["zip", "npz", "shapebm"], _zip)
_BY_SUFFIX |= dict.fromkeys(["svg", "xml", "txt", "yaml", "csv"], _text)
