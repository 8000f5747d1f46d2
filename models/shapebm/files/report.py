"""What happened while masks were read: what was assumed, and what was left out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from shapebm.files.masks import Assumption

_EXAMPLES = 3


@dataclass
class Report:
    masks: int = 0
    highest_label: int = 0
    assumptions: Counter[Assumption] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)  # one for each broken or empty mask
    photographs: list[str] = field(default_factory=list)
    other_files: list[str] = field(default_factory=list)  # why each holds no masks
    absent_parts: list[str] = field(default_factory=list)  # probably through a misspelt label

    def count(self, assumptions: Iterable[Assumption]) -> None:
        self.masks += 1
        self.assumptions.update(assumptions)

    def assumed(self) -> dict[Assumption, str]:
        return {
            each: f"took {self.assumptions[each]:,} of {self.masks:,} masks {each.how}"
            for each in Assumption
            if self.assumptions[each]
        }

    def remarks(self) -> list[str]:
        skipped = [*self.problems, *self.other_files[:_EXAMPLES]]
        if more := len(self.other_files[_EXAMPLES:]):
            skipped.append(f"{more:,} more files that hold no masks")
        if self.photographs:
            names = ", ".join(self.photographs[:_EXAMPLES])
            names += ", \u2026" * (len(self.photographs) > _EXAMPLES)
            skipped.append(f"{len(self.photographs):,} taken for photographs, not masks ({names})")
        absent = [f"no mask has any label of the part {name}" for name in self.absent_parts]
        return absent + [f"skipped: {line}" for line in skipped]

    def why_nothing(self) -> str:
        """The one line that explains why no mask was read."""
        hint = "looks like a photograph, not a mask; --threshold reads it anyway"
        photographs = [f"{name} {hint}" for name in self.photographs[:1]]
        causes = *self.problems, *photographs, *self.other_files
        return causes[0] if causes else "no masks were found, or none of those that were chosen"

    def lines(self) -> list[str]:
        """All of it, for a terminal or a log."""
        assumed = [f"{line}; {each.switch}" for each, line in self.assumed().items()]
        return self.remarks() + assumed
