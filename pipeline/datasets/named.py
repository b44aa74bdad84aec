"""The datasets that an experiment can name without a path."""

from dataclasses import dataclass, field

from ..config.settings import Medium, Method, Task
from .download import Download

_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist"
_FASHION = "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion"
_CIFAR = "https://www.cs.toronto.edu/~kriz"
_ISIC = "https://isic-archive.s3.amazonaws.com/challenges/2020"
_HMDB = "https://huggingface.co/datasets/MichiganNLP/hmdb/resolve/main"  # A mirror that the makers' page links to.
_HMDB_CHECKSUM = "sha256:2d652f386debd04ae8f83508faacb959c03c9cbf1176fc76848b73cda4d52e57"


@dataclass(frozen=True)
class Named:
    medium: Medium
    built_in: str | None = None  # The function in this package that gives its Source, as module.function.
    downloads: tuple[Download, ...] = ()
    how_to_get: str = ""  # Where it cannot be downloaded.
    system_folder: str | None = None  # Where a Linux package installs it.
    method: Method = field(default_factory=Method)
    task: Task | None = None  # Of a table.


NAMED = {
    "digits": Named("images", built_in="bundled.digits"),
    "sklearn-breast-cancer": Named("tables", built_in="bundled.breast_cancer", task="classification"),
    "sklearn-diabetes": Named("tables", built_in="bundled.diabetes", task="regression"),
    "mnist": Named(
        "images",
        downloads=(
            Download(f"{_MNIST}/train-images-idx3-ubyte.gz", "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873", 10),
            Download(f"{_MNIST}/train-labels-idx1-ubyte.gz", "md5:d53e105ee54ea40749a09fcbcd1e9432"),
            Download(f"{_MNIST}/t10k-images-idx3-ubyte.gz", "md5:9fb629c4189551a2d022fa330f9573f3", 2),
            Download(f"{_MNIST}/t10k-labels-idx1-ubyte.gz", "md5:ec29112dd5afa0611ce80d1b7f02629c"),
        ),
    ),
    "fashion-mnist": Named(
        "images",
        downloads=(
            Download(f"{_FASHION}/train-images-idx3-ubyte.gz", "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d", 26),
            Download(f"{_FASHION}/train-labels-idx1-ubyte.gz", "md5:25c81989df183df01b3e8a0aad5dffbe"),
            Download(f"{_FASHION}/t10k-images-idx3-ubyte.gz", "md5:bef4ecab320f06d8554ea6380940ec79", 4),
            Download(f"{_FASHION}/t10k-labels-idx1-ubyte.gz", "md5:bb300cfdad3c16e7a12a480ee83cd310"),
        ),
        system_folder="/usr/share/datasets/fashion-mnist",
    ),
    "cifar10": Named(
        "images",
        downloads=(Download(f"{_CIFAR}/cifar-10-python.tar.gz", "md5:c58f30108f718f92721af3b95e74349a", 170),),
    ),
    "cifar100": Named(
        "images",
        downloads=(Download(f"{_CIFAR}/cifar-100-python.tar.gz", "md5:eb9058c3a382ffc7106e4002c42a8d85", 170),),
    ),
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
        downloads=(  # ISIC publishes no checksums. The zip file has one for each image.
            Download(f"{_ISIC}/ISIC_2020_Training_GroundTruth_v2.csv", megabytes=2),
            Download(f"{_ISIC}/ISIC_2020_Training_JPEG.zip", megabytes=24_700),
        ),
        method=Method(metric="balanced_accuracy"),
    ),
    "synthetic-clips": Named("clips", built_in="synthetic.source"),
    "hmdb51": Named("clips", downloads=(Download(f"{_HMDB}/hmdb51_org.zip", _HMDB_CHECKSUM, 4_250),)),
    "lmtd": Named(
        "clips",
        how_to_get="Its makers' server no longer offers the trailers. If you have a copy, put it there, with "
        "lmtd9/data/database.db from https://github.com/jwehrmann/lmtd.",
    ),
    "ucf101": Named(
        "clips",
        how_to_get="Download UCF101.rar from https://www.crcv.ucf.edu/data/UCF101.php and unpack it there with "
        "`unrar x`.",
    ),
}
