"""The sizes at which the rows of the table are recorded and timed."""

from dataclasses import dataclass, replace

GROWTH = 10


@dataclass(frozen=True)
class Size:
    """A batch of samples of one shape. `length` counts a sequence's rows, or sparse entries."""

    batch: int
    width: int = 0
    length: int = 0
    image: tuple[int, ...] = ()

    def __str__(self) -> str:
        extents = (self.batch, self.length, self.width, *self.image)
        return "×".join(str(extent) for extent in extents if extent)


@dataclass(frozen=True)
class Sizes:
    """A recording joins the `tiny` batches into one, whose sequences thus differ in length."""

    tiny: list[Size]
    small: Size
    large: Size

    @property
    def grown(self) -> Size:
        if self.large.length:
            return replace(self.large, length=GROWTH * self.large.length)
        return replace(self.large, batch=GROWTH * self.large.batch)

    def with_lengths(self, *lengths: int) -> "Sizes":
        return replace(self, tiny=[replace(self.tiny[0], length=length) for length in lengths])

    def with_width(self, width: int) -> "Sizes":
        return replace(self, tiny=[replace(size, width=width) for size in self.tiny])


def ragged(width: int) -> list[Size]:
    return [Size(1, width, length) for length in (3, 1, 0, 6)]


VECTORS = Sizes([Size(3, 18)], Size(4, 256), Size(256, 1024))
MATRICES = Sizes([Size(3, 7)], Size(4, 128), Size(256, 512))
PAIRS = Sizes([Size(3, 5)], Size(4, 32), Size(128, 64))
SCALARS = Sizes([Size(9, 1)], Size(16, 1), Size(16384, 1))
CLASSES = Sizes([Size(7, 11)], Size(4, 1000), Size(256, 20000))
SPARSE = Sizes(ragged(19), Size(4, 1000, 10), Size(128, 20000, 30))
SEQUENCES = Sizes(ragged(5), Size(1, 128, 20), Size(16, 256, 60))
CELLS = Sizes(ragged(3), Size(1, 64, 20), Size(16, 128, 40))
TAGS = Sizes(ragged(3), Size(1, 20, 20), Size(16, 50, 50))
IMAGES = Sizes([Size(2, image=(4, 5, 7))], Size(1, image=(16, 28, 28)), Size(4, image=(64, 28, 28)))
PHOTOS = Sizes([], Size(1, image=(3, 32, 32)), Size(2, image=(3, 32, 32)))
VOLUMES = Sizes(
    [Size(2, image=(2, 3, 4, 5))], Size(1, image=(4, 8, 16, 16)), Size(2, image=(16, 8, 28, 28))
)
