import io
import os
import pickle
import shutil
import struct
import tarfile
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from onmar.pipeline.common.errors import InputError
from onmar.pipeline.config.settings import DatasetSettings
from onmar.pipeline.datasets import locate, pictures
from onmar.pipeline.datasets.entries import IMAGE_SUFFIXES, list_entries


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    seed = zlib.crc32(path.name.encode())
    (image or Image.fromarray(np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8))).save(
        path, **options
    )
    return path


def folders(root, *classes, each=12):
    for name in classes:
        for number in range(each):
            save(root / name / f"{name.split('/')[-1].lower()}{number:02d}.png")
    return root


def read(path, **settings):
    return locate.prepare("own", DatasetSettings(path=str(path), **settings))


def test_a_zip_with_clutter_and_a_folder_beside_its_zip_are_the_plain_folder(tmp_path):
    plain = read(folders(tmp_path / "a", "cat", "Big Dog"))
    assert plain.class_names == ("Big Dog", "cat") and plain.inputs.shape == (24, 8, 8, 3)
    archive = shutil.make_archive(tmp_path / "pets", "zip", tmp_path, "a")
    with zipfile.ZipFile(archive, "a") as opened:
        for clutter in ("__MACOSX/a/cat/._cat00.png", "a/.DS_Store", "a/cat/Thumbs.db", "a/README.txt"):
            opened.writestr(clutter, "x")
    assert read(archive).fingerprint == plain.fingerprint
    shutil.move(archive, tmp_path / "a")
    assert read(tmp_path / "a").fingerprint == plain.fingerprint


def test_split_levels_and_nesting_do_not_make_classes(tmp_path):
    found = read(folders(tmp_path, "train/Good/Apple_Good", "TEST/Good/apple_good", "train/Bad/Apple_Bad"))
    assert found.class_names == ("Apple_Bad", "Apple_Good") and np.bincount(found.labels).tolist() == [12, 24]


def test_a_class_may_be_called_train_and_a_table_may_be_about_something_else(tmp_path):
    folders(tmp_path, "train/train", "train/tank", "test/train", "test/tank")
    (tmp_path / "classes.csv").write_text("id,label\n0,tank\n1,train\n")
    found = read(tmp_path)
    assert found.class_names == ("tank", "train") and np.bincount(found.labels).tolist() == [24, 24]


def test_one_name_under_two_parents_is_asked_about(tmp_path):
    folders(tmp_path, "good/apple", "bad/apple", "good/pear")
    with pytest.raises(InputError, match="class_depth"):
        read(tmp_path)
    assert read(tmp_path, class_depth=1).class_names == ("apple", "pear")
    assert read(tmp_path, class_depth=2).class_names == ("bad/apple", "good/apple", "good/pear")


def test_folders_side_by_side_are_distinct_whatever_their_case(tmp_path):
    folders(tmp_path, "train/AA", "train/Aa", "train/aa", "test/Aa", "train/Other", "test/other")
    if len(list((tmp_path / "train").iterdir())) < 4:
        pytest.skip("this file system ignores letter case")
    found = read(tmp_path)
    assert found.class_names == ("AA", "Aa", "aa", "Other") and np.bincount(found.labels).tolist() == [12, 24, 12, 24]
    (warning,) = found.warnings
    assert "Other and other are taken for one class" in warning


def test_images_left_out_for_their_extension_are_named(tmp_path):
    (folders(tmp_path, "a", "b") / "a" / "scan.dcm").write_text("x")
    (warning,) = read(tmp_path).warnings
    assert "left out 1 file" in warning and "scan.dcm" in warning


def test_every_kind_of_file_gives_the_same_picture(tmp_path):
    grey = np.kron([[40, 90], [160, 255]], np.ones((32, 32))).astype(np.uint8)
    image, exif = Image.fromarray(grey), Image.Exif()
    exif[0x0112] = 6  # To be shown turned clockwise.
    hole = np.dstack([grey * (grey < 255)] * 3 + [255 * (grey < 255)]).astype(np.uint8)
    save(tmp_path / "grey.PNG", image)
    save(tmp_path / "rgb.BMP", image.convert("RGB"))
    save(tmp_path / "palette.gif", image.convert("P"))
    save(tmp_path / "clear.png", Image.fromarray(hole))
    save(tmp_path / "deep.png", Image.fromarray(grey.astype(np.uint16) * 257))
    save(tmp_path / "deep.tiff", Image.fromarray(grey.astype(np.uint16) * 257))
    save(tmp_path / "cmyk.jpeg", image.convert("CMYK"))
    save(tmp_path / "turned.JPG", image.rotate(90), exif=exif)
    save(tmp_path / "wide.webp", Image.fromarray(np.pad(grey, ((0, 0), (20, 20)), "edge")).resize((208, 128)))
    for entry in list_entries(tmp_path):
        assert entry.suffix in IMAGE_SUFFIXES
        corners = pictures.decode(entry, (16, 16, 3))[2::11, 2::11].mean(axis=2)
        assert corners.ravel().tolist() == pytest.approx([40, 90, 160, 255], abs=4), entry


def test_mixed_sizes_are_brought_to_one(tmp_path):
    save(folders(tmp_path, "a", "b") / "a" / "large.jpg", Image.new("L", (300, 200)))
    assert read(tmp_path).inputs.shape[1:] == (64, 64, 3) and read(tmp_path, image_size=16).inputs.shape[1] == 16


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_all_problems_come_in_one_message_and_can_be_skipped(tmp_path):
    clean = read(folders(tmp_path, "a", "b"))
    folders(tmp_path, "rare", each=3)
    (tmp_path / "a" / "empty.jpg").touch()
    (tmp_path / "a" / "link.jpg").symlink_to("nowhere")
    (tmp_path / "b" / "cut.png").write_bytes((tmp_path / "b" / "b00.png").read_bytes()[:90])
    huge = bytearray((tmp_path / "b" / "b00.png").read_bytes())
    huge[16:24] = struct.pack(">II", 12_000, 12_000)
    huge[29:33] = struct.pack(">I", zlib.crc32(huge[12:29]))
    (tmp_path / "b" / "huge.png").write_bytes(huge)
    save(tmp_path / "stray.png")
    with pytest.raises(InputError) as error:
        read(tmp_path)
    for word in (
        "empty.jpg",
        "link.jpg",
        "cut.png",
        "12,000 by 12,000",
        "stray.png",
        "'rare' is too small",
        "skip_bad",
    ):
        assert word in str(error.value)
    assert read(tmp_path, skip_bad=True).fingerprint == clean.fingerprint


@pytest.mark.parametrize("member", ["../out.png", "/etc/out.png", "a\\..\\..\\out.png"])
def test_an_archive_that_escapes_its_folder_is_refused(tmp_path, member):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr(member, "x")
    with pytest.raises(InputError, match="escape"):
        read(tmp_path / "bad.zip")


def labelled(tmp_path, header="image_name,patient_id,target", row="{name},P{patient},{label}", extra=""):
    rows = [row.format(name=f"img{number:02d}", patient=number // 2, label=int(number >= 16)) for number in range(32)]
    for number in range(33):  # One has no row, as a test image would not.
        save(tmp_path / "train" / f"img{number:02d}.jpg")
    (tmp_path / "labels.csv").write_text("\n".join([header, *rows, extra]))
    return tmp_path


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("\ufeffLesion study\n\nImage Name;Patient ID;Target", "{name}.JPG; p{patient} ;{label},0\r\n;;"),
        ("label\tpatient\tfilename", "{label}\t{patient}\tC:\\data\\train\\{name}.jpg"),
    ],
)
def test_a_label_file_as_people_save_it_reads_as_a_clean_one(tmp_path, header, row):
    clean = read(labelled(tmp_path / "clean"))
    assert (len(clean.labels), len(set(clean.groups))) == (32, 16)
    assert read(labelled(tmp_path / "other", header, row) / "labels.csv").fingerprint == clean.fingerprint


def test_columns_can_be_named(tmp_path):
    labelled(tmp_path, "photo,site,kind")
    with pytest.raises(InputError, match="label_column"):
        read(tmp_path)
    assert len(set(read(tmp_path, image_column="Photo", label_column="kind", group_column="site").groups)) == 16


@pytest.mark.parametrize(
    ("extra", "cause"),
    [("gone,P1,0", "line 34: 'gone' names no image"), ("img32,P1,", "has no label"), ("img00,P0,1", "is '0' in")],
)
def test_a_bad_row_is_named(tmp_path, extra, cause):
    with pytest.raises(InputError, match=cause):
        read(labelled(tmp_path, extra=extra))


def test_groups_come_from_names(tmp_path):
    folders(tmp_path, "aedes", "culex")
    for copy in ("aedes03_add0", "aedes03_add1", "aedes04-flip"):
        save(tmp_path / "aedes" / f"{copy}.png")
    assert sorted(np.bincount(read(tmp_path).groups))[-2:] == [1, 3]
    assert sorted(np.bincount(read(tmp_path, group_pattern="(.*)-flip").groups))[-2:] == [2, 3]
    with pytest.raises(InputError, match="matches no file"):
        read(tmp_path, group_pattern="zzz")


def cifar(tmp_path, files, name="cifar-10-python.tar.gz"):
    with tarfile.open(tmp_path / name, "w:gz") as archive:
        for member, content in files.items():
            info = tarfile.TarInfo(f"cifar/{member}")
            info.size = len(data := pickle.dumps(content, 2))
            archive.addfile(info, io.BytesIO(data))
    return tmp_path / name


@pytest.mark.parametrize("hundred", [False, True])
def test_cifars_own_archives(tmp_path, monkeypatch, hundred):
    planes = np.tile(np.repeat(np.array([10, 20, 30], np.uint8), 1024), (10, 1))
    batch = {"data": planes, "fine_labels" if hundred else "labels": [0, 1] * 5, "coarse_labels": [0] * 10}
    parts = ["train", "test"] if hundred else [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    meta = {"meta": {"fine_label_names": ["x", "y"]}} if hundred else {"batches.meta": {"label_names": ["x", "y"]}}
    archive = cifar(tmp_path, dict.fromkeys(parts, batch) | meta, f"cifar-{100 if hundred else 10}-python.tar.gz")
    monkeypatch.setenv("ONMAR_DATA", str(tmp_path))
    found = locate.prepare("cifar100" if hundred else "cifar10", DatasetSettings())
    assert found.inputs.shape == (10 * len(parts), 32, 32, 3) and found.inputs[0, 5, 5].tolist() == [10, 20, 30]
    shutil.unpack_archive(archive, tmp_path / "unpacked")
    assert read(tmp_path / "unpacked").fingerprint == found.fingerprint


def test_a_pickle_cannot_call_a_function(tmp_path):
    class Caller:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "called"),)

    with pytest.raises(InputError, match="mkdir"):
        read(cifar(tmp_path, {"batches.meta": Caller()}))
    assert not (tmp_path / "called").exists()


def test_real_photographs(real_data):
    found = read(real_data / "fruit-photos", image_size=16)
    assert dict(zip(found.class_names, np.bincount(found.labels), strict=True)).items() >= {
        ("Apple", 129),
        ("Lime", 61),
    }
    assert len(found.labels) == 698
