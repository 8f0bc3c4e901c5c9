"""How often the first offer of a labelled product page is right."""

from dataclasses import dataclass, field

from benchmarks.corpus import PRODUCT_FOLDERS, LabelledPage, find_corpus, labelled_pages
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.reader import read_page

TARGET_F1 = 0.95
TARGET_PRECISION = 0.97


@dataclass
class Score:
    """A wrong amount counts twice: as a price that is wrong, and as one that was missed."""

    right: int = 0
    wrong: int = 0
    missed: int = 0
    mistakes: list[str] = field(default_factory=list)

    @property
    def precision(self) -> float:
        return self.right / max(1, self.right + self.wrong)

    @property
    def f1(self) -> float:
        return 2 * self.right / max(1, 2 * self.right + self.wrong + self.missed)


def score_pages(pages: list[LabelledPage]) -> Score:
    score = Score()
    for page in pages:
        offers = read_page(parse_page(page.html, page.url)).offers
        amount = next((offer.amount for offer in offers if offer.amount is not None), None)
        if amount in page.prices:
            score.right += 1
        elif amount is not None or page.prices:
            score.wrong += amount is not None
            score.missed += bool(page.prices)
            score.mistakes.append(f"{page.url}: read {amount}")
    return score


def main() -> None:
    corpus = find_corpus()
    for folder in PRODUCT_FOLDERS:
        pages = labelled_pages(corpus / folder)
        score = score_pages(pages)
        print(
            f"{folder}, {len(pages)} pages: F1 {score.f1:.3f} (target {TARGET_F1}), "
            f"precision {score.precision:.3f} (target {TARGET_PRECISION})"
        )
        for mistake in score.mistakes:
            print(f"  {mistake}")


if __name__ == "__main__":
    main()
