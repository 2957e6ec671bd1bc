"""Incremental updates, most with their checksums made anew, as a follower meets them."""

import json
import shutil
import zlib

from fuzz import stored_files
from fuzz.mutations import mutated_bytes, mutated_json

import shardrec
from shardrec.artifacts.checkpoint import manifest_checksum
from shardrec.errors import DataError

PRECISIONS = ("fp32", "fp16", "int8")


class Target:
    def __init__(self, folder, patch):
        stored_files.work_in(folder, patch)
        self.folder = folder / "followed"
        stored_files.train(folder, 2)
        for precision in PRECISIONS:
            shardrec.export("run", precision, precision=precision)
        for steps in (6, 10):
            stored_files.train(folder, steps, continue_train=True)
        self.updates = [path.read_bytes() for path in sorted((folder / "updates").iterdir())][1:]
        self.scores = {}
        for precision in PRECISIONS:
            self.scores[precision] = [
                stored_files.scores(self._followed(precision, self.updates[:count]).predictor)
                for count in range(len(self.updates) + 1)
            ]

    def draw(self, rng):
        which, resealed = rng.randrange(len(self.updates)), rng.random() < 0.9
        line, _, body = self.updates[which].partition(b"\n")
        header, roll = json.loads(line), rng.random()
        if roll < 0.65:
            body = stored_files.mutated_tensors(rng, body)
        if resealed:
            header["crc32"] = zlib.crc32(body)
        if 0.6 < roll < 0.95:
            header = mutated_json(rng, header)
        if resealed and isinstance(header, dict):
            header["checksum"] = manifest_checksum(header)
        data = json.dumps(header).encode() + b"\n" + body
        if roll >= 0.95:
            data, resealed = mutated_bytes(rng, data), False
        return rng.choice(PRECISIONS), which, data, resealed, rng.choice([1, 1, 1, 2])

    def check(self, case):
        precision, which, data, resealed, copies = case
        updates = [*self.updates[:which], *[data] * copies, *self.updates[which + 1 :]]
        follower = self._followed(precision, updates)
        scores = stored_files.scores(follower.predictor)
        if not resealed:
            assert scores in self.scores[precision], "damage got past the checksums"
        if follower.problem:
            raise DataError(follower.problem)

    def _followed(self, precision, updates):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        for number, data in enumerate(updates):
            (self.folder / f"{number}-step-0.update").write_bytes(data)
        follower = shardrec.Follower(precision, self.folder, threads=1)
        try:
            follower.poll()
        except DataError as error:
            raise AssertionError("poll must keep the last good model") from error
        return follower
