"""Writes edited copies of clips, and the expected.json that check_families.py reads.

python perf/quality/edit_clips.py CLIPS OUT [--only EDIT ...]

It needs ffmpeg. Every clip gets the same logo, captions and bars, which must not join any two.
"""

import argparse
import json
import subprocess
from pathlib import Path

CAPTION = "drawtext=text='Breaking news tonight':fontsize=h/11:fontcolor=white:x=(w-tw)/2"
EDITS = {
    "original": "null",
    "coarse": "scale=-2:120,fps=12",
    "excerpt": "trim=0.63:2.7,setpts=PTS-STARTPTS",
    "faster": "setpts=PTS/1.25",
    "grey": "hue=s=0,eq=gamma=1.4",
    "graded": "hue=h=40:s=1.4,eq=contrast=1.3:brightness=0.08",
    "noisy": "noise=alls=20:allf=t",
    "captioned": f"{CAPTION}:y=h*0.82:box=1:boxcolor=black:boxborderw=8",
    "banner": f"drawbox=y=ih*0.78:h=ih*0.22:color=navy:t=fill,{CAPTION}:y=h*0.84",
    "watermark": f"{CAPTION}:y=(h-th)/2:alpha=0.6",
    "pillarboxed": "pad=iw*1.5:ih:-1:0:white",
    "meme": f"pad=iw:ih*1.3:0:ih*0.3,{CAPTION}:y=h*0.08",
    "stretched": "scale=320:320,setsar=1",
    "cropped": "crop=iw*0.85:ih*0.85",
    "off_centre": "crop=iw*0.9:ih*0.9:0:0",
    "square": "crop='min(iw,ih)':'min(iw,ih)'",
    "turned": "transpose=1",
    "tilted": "rotate=3*PI/180",
    "intro": "tpad=start_duration=1,fade=in:st=1:d=0.4",
    "reposted": f"trim=0.5,setpts=PTS-STARTPTS,hflip,crop=iw*0.94:ih*0.94,eq=gamma=1.2,"
    f"{CAPTION}:y=h*0.85,pad=iw:ih*1.3:0:-1,scale=-2:240",
}
EVEN = "scale=trunc(iw/2)*2:trunc(ih/2)*2"
ENCODE = ["-an", "-c:v", "libx264", "-preset", "ultrafast", "-crf", "28", "-pix_fmt", "yuv420p"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", choices=EDITS, default=list(EDITS))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    expected = {}
    for clip in sorted(options.clips.glob("*.mp4")):
        command = ["ffmpeg", "-nostdin", "-v", "error", "-y", "-i", str(clip), *ENCODE, "-vf"]
        for edit in options.only:
            name = f"{clip.stem}_{edit}.mp4"
            subprocess.run([*command, f"{EDITS[edit]},{EVEN}", options.out / name], check=True)
            expected[name] = {"kind": "copy", "source": clip.name}
    (options.out / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
