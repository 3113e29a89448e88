"""Large studies. Links to a few dozen simulated runs stand in for the large cohorts."""

import os
import shutil

from harness import WORK, cohort, fresh_run, groupica, table


def copies(listing, count):
    """A list of `count` runs, each a hard link to one of the listing's."""
    files = [listing.parent / line for line in listing.read_text().splitlines()]
    folder = listing.parent / "copies"
    folder.mkdir(exist_ok=True)
    names = [f"copy-{k:04d}.nii.gz" for k in range(count)]
    for k, name in enumerate(names):
        if not (folder / name).exists():
            os.link(files[k % len(files)], folder / name)
    (folder / f"{count}.txt").write_text("\n".join(names))
    return folder / f"{count}.txt"


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*")) / 1e6


def subjects():
    sizes = {"subjects": 24, "networks": 20, "voxel_size": 3.0, "volumes": (76, 152, 172, 261)}
    listing, rows, result = cohort("paper", seed=4, **sizes), [], WORK / "result"
    for count in (24, 240, 284, 1000):
        cost = fresh_run(copies(listing, count))
        rows.append(
            [
                f"{count:,} subjects, 3 mm, 76 to 261 volumes",
                cost,
                f"{megabytes(result / 'cache'):,.0f} MB",
            ]
        )
        if count == 284:
            words = ["--subjects", copies(listing, count), "--out", result, "--no-report"]
            rows.append(
                [
                    "The same 284 with another `--threshold`",
                    groupica("run", *words, "--threshold", 3),
                    "",
                ]
            )
    shutil.rmtree(result)
    return rows


def long_runs():
    listing = cohort("long", seed=5, subjects=4, networks=50, voxel_size=2.0, volumes=(1200,))
    return [
        [
            f"4 runs, 2 mm, 1,200 volumes, Q = 50, `--voxel-size {size}`",
            fresh_run(listing, "--components", 50, "--voxel-size", size),
            f"{megabytes(WORK / 'result/cache'):,.0f} MB",
        ]
        for size in (6, "native")
    ]


def scale():
    return table(["Job", "Whole process", "Cache left"], subjects() + long_runs())


if __name__ == "__main__":
    print(scale())
