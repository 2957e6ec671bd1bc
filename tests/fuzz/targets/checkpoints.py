"""Checkpoints and bundles, loaded, scored and resumed, most with their checksums made anew."""

import json
import shutil
import zlib

from fuzz import stored_files
from fuzz.fences import fenced_like
from fuzz.mutations import mutated_bytes, mutated_json

import shardrec
from shardrec.artifacts import bundle
from shardrec.artifacts.checkpoint import manifest_checksum

CHECKPOINT = "run/checkpoints/step-000000006"
MANIFESTS = ("checkpoint.json", "bundle.json")


class Target:
    def __init__(self, folder, patch):
        stored_files.work_in(folder, patch)
        self.folder, self.seeds, mapped = folder, {}, bundle._mapped
        patch.setattr(bundle, "_mapped", lambda file: _fenced(mapped(file)))
        stored_files.train(folder, 6)
        homes = [CHECKPOINT]
        for precision in ("fp32", "fp16", "int8"):
            shardrec.export("run", precision, precision=precision)
            homes.append(
                str(next((folder / precision).rglob("bundle.json")).parent.relative_to(folder))
            )
        for home in homes:
            paths = sorted(path for path in (folder / home).rglob("*") if path.is_file())
            files = {str(path.relative_to(folder / home)): path.read_bytes() for path in paths}
            self.seeds[home] = files, stored_files.scores(shardrec.load(home, threads=1))

    def draw(self, rng):
        which = rng.choice([0, 0, 0, 0, 1, 2, 3])
        files, _ = list(self.seeds.values())[which]
        (manifest,) = (name for name in files if name in MANIFESTS)
        tables = [name for name in files if "tables-" in name]
        name, resealed = rng.choice([*files, *tables, *[manifest] * 4]), rng.random() < 0.9
        if rng.random() < 0.03:
            data = None
        elif name == manifest and rng.random() < 0.6:
            content = json.loads(files[name])
            key = rng.choice([*content, *["training"] * 8 * (which == 0)])
            if key == "training" and rng.random() < 0.7:
                inner = rng.choice(list(content[key]))
                content[key][inner] = mutated_json(rng, content[key][inner])
            else:
                content[key] = mutated_json(rng, content[key])
            data = json.dumps(content).encode()
        elif name.endswith(".arrows") and resealed:
            data = mutated_bytes(rng, files[name][:-4])
            data += zlib.crc32(data).to_bytes(4)
        else:
            data = stored_files.mutated_file(rng, name, files[name])
        if name.endswith(".pbtxt") and b"://" in (data or b""):
            data = b""  # No case may name a place outside its folder.
        use = rng.choice(["load", "load", "resume", "resume", "export"] if which == 0 else ["load"])
        return which, name, data, resealed, use

    def check(self, case):
        which, name, data, resealed, use = case
        home, (files, scores) = list(self.seeds.items())[which]
        files = {it: own for it, own in (files | {name: data}).items() if own is not None}
        if resealed:
            _reseal(files, name)
        for used in ("run", "updates", "exported", home):
            shutil.rmtree(used, ignore_errors=True)
        for file, content in files.items():
            (path := self.folder / home / file).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        if use == "resume":
            stored_files.train(self.folder, 8, continue_train=True)
        elif use == "export":
            shardrec.export(home, "exported")
        else:
            predictor = shardrec.load(home, threads=1)
            found = stored_files.scores(predictor)
            assert resealed or found == scores, "damage got past the checksums"
            predictor.predict(predictor.example_rows)


def _fenced(array):
    return fenced_like(array) if array.flags.c_contiguous and array.dtype.kind in "if" else array


def _reseal(files, changed):
    for name in set(MANIFESTS) & set(files):
        try:
            manifest = json.loads(files[name])
        except ValueError:
            return
        if not isinstance(manifest, dict):
            return
        if changed != name and (data := files.get(changed)) is not None:
            sums = zlib.crc32(data), {"bytes": len(data), "crc32": zlib.crc32(data)}
            for listed in (manifest["files"], manifest.get("table_files", {})):
                if (own := changed.rpartition("/")[2]) in listed:
                    listed[own] = sums[name == "bundle.json"]
        files[name] = json.dumps(manifest | {"checksum": manifest_checksum(manifest)}).encode()
