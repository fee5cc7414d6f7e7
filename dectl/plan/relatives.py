"""The other owners of one project: its environments, its previews and their former names."""

from dataclasses import dataclass

from dectl.model.stamp import Owner, Stamp


@dataclass(frozen=True)
class Relatives:
    """Sorts the project's other owners into neighbours and former selves.

    A neighbour is another environment, which must not share this one's events. A former self is
    this environment before its name or its prefix changed.
    """

    owner: Owner
    environments: tuple[str, ...]
    """The names in today's dectl.yaml."""
    is_preview: bool
    """Whether a `--var` chooses the name prefix."""
    has_templated_prefix: bool

    def is_neighbour(self, stamp: Stamp) -> bool:
        """Whether a stamp is a neighbour's.

        If one environment serves both previews and production, those are neighbours too.
        """
        if not stamp.is_of_environment(self.owner):
            return stamp.owner.project == self.owner.project
        if self.is_preview:
            return not stamp.owner.prefix and not stamp.is_of(self.owner)
        # An apply with --var never stamps a clean commit.
        may_be_preview = bool(stamp.owner.prefix) and not (stamp.commit and not stamp.commit.dirty)
        return may_be_preview and self.has_templated_prefix and not self.owner.prefix

    def is_former_self(self, stamp: Stamp) -> bool:
        """Whether a stamp may be this environment's, from before its name or prefix changed."""
        is_our_preview = stamp.is_of_environment(self.owner) and self.is_neighbour(stamp)
        return self.may_be_former_self(stamp.owner) and not is_our_preview

    def may_be_former_self(self, owner: Owner) -> bool:
        """Like `is_former_self`, for an owner whose objects have not been read."""
        stamp = Stamp(owner)
        is_ours = stamp.is_of_environment(self.owner) or self.is_of_lost_environment(stamp)
        return is_ours and not self.is_preview

    def is_of_lost_environment(self, stamp: Stamp) -> bool:
        """Whether a stamp is of an environment of this project that dectl.yaml no longer has."""
        project = self.owner.project
        if stamp.owner.project != project or not self.environments:
            return False
        return not any(stamp.is_of_environment(Owner(project, name)) for name in self.environments)
