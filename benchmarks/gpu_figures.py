"""The figures of a GPU scan, from its report.

autoscan scan --target tensorrt,tensorrt-plan --max-time 480 --workers 14 --report gpu.json
python benchmarks/gpu_figures.py gpu.json
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from autoscan.targets.tensorrt.engine import PLAN_AGREES, PLAN_DIFFERS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("report", type=Path)
    report = json.loads(parser.parse_args().report.read_text())
    scans = [scan for scan in report["scans"] if scan["target"] == "tensorrt"]
    total = Counter({name: sum(scan[name] for scan in scans) for name in scans[0] if isinstance(scans[0][name], int)})
    notes = Counter()
    for scan in scans:
        notes.update({(note["status"], note["note"]): note["count"] for note in scan["notes"]})
    compared = [scan for scan in scans if scan["values_compared"] and scan["reached"] and scan["tester"] != "graphs"]
    differences = {note: count for (_, note), count in notes.items() if note.startswith(PLAN_DIFFERS)}
    agreed = notes["remark", PLAN_AGREES]
    both = agreed + sum(differences.values())

    print(f"{', '.join(report['environment']['gpus'])}; seed {report['seed']}; {report['seconds']:.0f} s")
    print(", ".join(f"{name} {count:,}" for name, count in total.items()))
    print(f"op types whose engines' values were compared: {len({op for s in compared for op in s['op_types']})}")
    print(f"checks that built an engine, a minute: {total['reached'] / report['seconds'] * 60:,.0f}")
    print(f"findings: {len(report['findings'])}")
    if both:
        print(f"tensorrt-plan gave the GPU's node counts in {agreed:,} of {both:,} checks ({agreed / both:.2%})")
    for note, count in differences.items():
        print(f"  {count}x {note}")
    for (status, note), count in notes.most_common():
        if status == "undecided":
            print(f"undecided, {count:,}x: {note}")


if __name__ == "__main__":
    main()
