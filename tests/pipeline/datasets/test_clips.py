import os
import shutil
import signal
import sqlite3
from contextlib import closing

import av
import numpy as np
import pytest
from PIL import Image

from onmar.pipeline.common.errors import InputError
from onmar.pipeline.config.settings import DatasetSettings
from onmar.pipeline.datasets import clips, decoder, locate, pictures
from onmar.pipeline.datasets.entries import list_entries
from onmar.pipeline.datasets.frame_pool import pool_indices
from onmar.pipeline.datasets.lmtd import GENRES

from clip_files import class_folders, tinted, write_clip


def read(path, **settings):
    return locate.prepare("own", DatasetSettings(path=str(path), **settings), "clips")


@pytest.mark.parametrize("every", [9, pytest.param(1, marks=pytest.mark.slow)])
def test_our_frames_are_pyavs_at_the_same_indices(real_data, every):
    found = [
        [entry for entry in list_entries(real_data / name) if entry.suffix in clips.SUFFIXES]
        for name in ("ucf101", "hmdb51", "video-other")
    ]
    assert list(map(len, found)) == [90, 5, 4]
    with closing(decoder.Decoder()) as ours:
        for entry in found[0][::every] + found[1] + found[2]:
            with av.open(entry.file) as container:
                container.streams.video[0].thread_count = 1
                stated, theirs = container.streams.video[0].frames, list(container.decode(video=0))
            for frame, index in zip(ours.frames([entry], 16, 64), pool_indices(stated, 16), strict=True):
                near = [
                    pictures.fitted(theirs[at].to_image(), (64, 64, 3))
                    for at in (index, index - 1, (index + 1) % len(theirs))
                ]
                gaps = [np.abs(frame.astype(int) - other) for other in near]
                # The two have different versions of FFmpeg, which may round differently.
                assert gaps[0].max() <= 2 and gaps[0].mean() <= min(gap.mean() for gap in gaps) + 0.02, (entry, index)


def test_broken_truncated_and_short_clips_come_in_one_message(tmp_path):
    clean = read(class_folders(tmp_path))
    (tmp_path / "red" / "page.mp4").write_text("<html>not found</html>")
    write_clip(tmp_path / "red" / "brief.avi", tinted(0, 0, 4))
    for name in ("cut.avi", "cut.mp4"):
        whole = write_clip(tmp_path / "green" / name, tinted(1, 0, 60))
        whole.write_bytes(whole.read_bytes()[:-3000])
    with pytest.raises(InputError) as error:
        read(tmp_path)
    for words in (
        "page.mp4: it is damaged",
        "brief.avi: it is too short",
        "cut.avi: it is cut short",
        "cut.mp4: it is cut short",
    ):
        assert words in str(error.value)
    assert read(tmp_path, skip_bad=True).fingerprint == clean.fingerprint


def test_a_decoder_that_hangs_or_crashes_costs_one_clip(tmp_path, monkeypatch):
    write_clip(tmp_path / "good.avi", tinted(0, 0))
    (good,) = list_entries(tmp_path)
    os.mkfifo(tmp_path / "silent.avi")  # Reading it never ends.
    monkeypatch.setattr(decoder, "_PATIENCE", 1)
    with closing(decoder.Decoder()) as ours:
        with pytest.raises(pictures.Unreadable, match="still at it"):
            ours.check([good._replace(file=str(tmp_path / "silent.avi"))])
        monkeypatch.undo()
        ours.check([good])
        ours._process.send_signal(signal.SIGSEGV)
        with pytest.raises(pictures.Unreadable, match="crashed"):
            ours.check([good])
        assert ours.frames([good], 10, 32).shape == (10, 32, 32, 3)


def test_zipped_clips_read_as_loose_ones(tmp_path):
    loose = read(class_folders(tmp_path / "a"))
    assert read(shutil.make_archive(tmp_path / "a", "zip", tmp_path / "a")).fingerprint == loose.fingerprint


def test_folders_of_frames_are_clips_in_the_order_of_their_numbers(tmp_path):
    for clip in range(20):
        (folder := tmp_path / f"class{clip % 2}" / f"take.{clip}").mkdir(parents=True)
        for number in range(12):
            Image.new("L", (8, 8), 20 * number).save(folder / f"frame{number}.png")
    assert np.bincount(read(tmp_path).labels).tolist() == [10, 10]
    first = clips.find(list_entries(tmp_path), DatasetSettings()).about["clips"][0]
    with closing(decoder.Decoder()) as ours:
        assert ours.frames(first, 12, 8)[:, 0, 0, 0].tolist() == list(range(0, 240, 20))


def test_ucf101_without_its_folders_still_has_classes_and_groups(tmp_path):
    for name in ("Punch", "PushUps"):
        for clip in range(12):
            write_clip(tmp_path / f"v_{name}_g{clip // 2:02d}_c{clip % 2:02d}.avi", tinted(0, clip))
    found = read(tmp_path)
    assert found.class_names == ("punch", "pushups") and np.bincount(found.groups).tolist() == [2] * 12


def test_lmtd_has_several_genres_a_trailer(tmp_path):
    with closing(sqlite3.connect(tmp_path / "database.db")) as database, database:
        database.execute(
            f'create table lmtd9_0 (id text, "set" int, {", ".join(f"is{genre} int" for genre in GENRES)})'
        )
        database.execute("create table trailers (id text, path text)")
        for key in range(1, 26):
            database.execute(
                f"insert into lmtd9_0 values (?, 0, ?, 0, ?, 0, 1{', 0' * 4})", (f"{key:06d}", key % 2, 1 - key % 2)
            )
            database.execute("insert into trailers values (?, ?)", (key, "/somewhere/named.mp4" if key == 1 else None))
            if key < 25:
                write_clip(tmp_path / "videos" / ("named.mp4" if key == 1 else f"{key:06d}.mp4"), tinted(key % 2, key))
    with pytest.raises(InputError, match="trailer 000025 has no video file"):
        read(tmp_path)
    found = read(tmp_path, skip_bad=True)
    assert found.class_names == ("Action", "Comedy", "Drama") and found.targets.sum(axis=0).tolist() == [12, 12, 24]


def test_files_left_out_for_their_extension_are_counted_and_named(tmp_path):
    class_folders(tmp_path)
    (tmp_path / "blue").mkdir()
    for name in ("red/a.rmvb", "blue/b.RMVB", "red/cover.jpg", "red/Thumbs.db", "README.txt"):
        (tmp_path / name).write_text("x")
    (warning,) = read(tmp_path).warnings
    assert "left out 3 files" in warning and "2 .rmvb and 1 .jpg" in warning and "blue/b.RMVB" in warning


def test_an_archive_that_holds_each_clip_twice_is_read_once(tmp_path):
    once = read(class_folders(tmp_path))
    for name in once.class_names:
        shutil.copytree(tmp_path / name, tmp_path / "copy")
        (tmp_path / "copy").rename(tmp_path / name / name)
    assert read(tmp_path).fingerprint == once.fingerprint


def test_frames_of_twelve_bits_are_scaled_by_the_datasets_range(tmp_path):
    for clip in range(20):
        (folder := tmp_path / f"class{clip % 2}" / f"take{clip}").mkdir(parents=True)
        for number in range(10):
            Image.fromarray(np.full((8, 8), 455 * number, np.uint16)).save(folder / f"{number}.png")
    first = clips.find(list_entries(tmp_path), DatasetSettings()).about["clips"][0]
    with closing(decoder.Decoder(read(tmp_path).pixel_range)) as ours:
        assert ours.frames(first, 10, 8)[::3, 0, 0, 0].tolist() == [0, 85, 170, 255]
