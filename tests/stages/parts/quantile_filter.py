from radscribe.selftraining.filters import Filter


class Quantile(Filter):
    """Keeps the pairs above the quantile tau of all scores."""

    first_choice_weight: float = 1

    def keep(self, pairs, tau):
        [(cut,)] = pairs.aggregate(f"quantile_cont(medclip_score, {tau})").fetchall()
        weight = f"if(beam = 0, {self.first_choice_weight}, 1) as weight"
        return pairs.filter(f"medclip_score > {cut}").select(f"*, {weight}")
