"""The datasets that an experiment can name without a path."""

from dataclasses import dataclass, field

from ..config.settings import Medium, Method

_IDX_FILES = tuple(f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k") for kind in ("images-idx3", "labels-idx1"))
_ISIC_FILES = ("ISIC_2020_Training_GroundTruth_v2.csv", "ISIC_2020_Training_JPEG.zip")


@dataclass(frozen=True)
class Named:
    medium: Medium
    built_in: str | None = None  # The module here whose `source()` gives it.
    downloads: tuple[str, ...] = ()
    how_to_get: str = ""  # Where it cannot be downloaded.
    system_folder: str | None = None  # Where a Linux package installs it.
    method: Method = field(default_factory=Method)


def _at(address: str, *files: str) -> tuple[str, ...]:
    return tuple(f"{address}/{file}" for file in files)


NAMED = {
    "digits": Named("images", built_in="digits"),
    "mnist": Named("images", downloads=_at("https://ossci-datasets.s3.amazonaws.com/mnist", *_IDX_FILES)),
    "fashion-mnist": Named(
        "images",
        downloads=_at(
            "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion", *_IDX_FILES
        ),
        system_folder="/usr/share/datasets/fashion-mnist",
    ),
    "cifar10": Named("images", downloads=_at("https://www.cs.toronto.edu/~kriz", "cifar-10-python.tar.gz")),
    "cifar100": Named("images", downloads=_at("https://www.cs.toronto.edu/~kriz", "cifar-100-python.tar.gz")),
    "mosquito": Named(
        "images",
        how_to_get="With a free IEEE login, download it from "
        "https://ieee-dataport.org/open-access/image-dataset-aedes-and-culex-mosquito-species "
        "and put it there, zipped or not.",
    ),
    "fruitsgb": Named(
        "images",
        how_to_get="With a free IEEE login, download it from "
        "https://ieee-dataport.org/open-access/fruitsgb-top-indian-fruits-quality and put it there, zipped or not.",
    ),
    "isic-melanoma": Named(
        "images",
        downloads=_at("https://isic-challenge-data.s3.amazonaws.com/2020", *_ISIC_FILES),
        method=Method(metric="balanced_accuracy"),
    ),
    "synthetic-clips": Named("clips", built_in="synthetic"),
    "hmdb51": Named(
        "clips",
        how_to_get="Download it from https://huggingface.co/datasets/MichiganNLP/hmdb and put it there, with a folder "
        "for each class. Unpack any .rar files, the inner ones too.",
    ),
    "lmtd": Named(
        "clips",
        how_to_get="Fetch the trailers as https://github.com/jwehrmann/lmtd describes, and put them there with that "
        "repository's lmtd9/data/database.db.",
    ),
    "ucf101": Named(
        "clips",
        how_to_get="Download UCF101.rar from https://www.crcv.ucf.edu/data/UCF101.php and unpack it there with "
        "`unrar x`.",
    ),
}
