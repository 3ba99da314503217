"""Everything that is set on `dev`: σ, the experts, their weights, and the normalisation of the fused score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.errors import InputError
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify_export.fitting.normalising import fit_normaliser
from edgeverify_export.fitting.sites import LEAST_PEOPLE, Site
from edgeverify_export.graphs.measures import DIRECTIONAL
from edgeverify_export.model.experts import Scorer
from edgeverify_export.model.fusion import Fusion, fit_fusion, select_experts
from edgeverify_export.model.matcher import CLIENT_SAMPLES, Client, Matcher, Veto
from edgeverify_export.model.recipe import Expert, Recipe
from edgeverify_export.model.spaces import Space, View, columns_of
from edgeverify_export.rates import equal_error, threshold_at

_IMPOSTOR_TRIALS, _GENUINE_TRIALS = 150_000, 10_000
"""Drawn from each site, so that the largest does not outvote the others."""
_DEVIATIONS = 3.72
"""Where a normal tail holds 1e-4."""
_AT_A_DOOR, _DOOR_TRIALS = 2.0, 3_000
"""The deviations that a simulated door must leave before its cohorts have helped, and the trials drawn from it."""
_GUARD_RATE = 1e-2
_SYNTHETIC_IMPOSTORS = 200


def _draw(mask: Array, count: int) -> Array:
    """Flat indices of this many of the marked trials, with repeats if there are fewer."""
    marked = np.flatnonzero(mask)
    return np.sort(np.resize(np.random.default_rng(0).permutation(marked), count if len(marked) else 0))


@dataclass(frozen=True)
class _Drawn:
    site: Site
    templates: Array
    genuine: Array
    impostor: Array


def _error(recipe: Recipe, sites: Sequence[Site], trials: Sequence[tuple[Array, Array]]) -> float:
    """For a door: the real sites' geometric mean FNMR, at the one threshold that the worst of all sites needs."""
    usable = [pair for site, pair in zip(sites, trials, strict=True) if len(pair[0]) and not site.door]
    if recipe.criterion == "eer":
        return float(np.mean([equal_error(*pair)[1] for pair in usable]))
    threshold = max(
        impostor.mean() + (_AT_A_DOOR if site.door else _DEVIATIONS) * impostor.std()
        for site, (_, impostor) in zip(sites, trials, strict=True)
    )
    return float(np.exp(np.mean([np.log(np.mean(genuine < threshold) + 0.01) for genuine, _ in usable])))


def site_scores(matcher: Matcher, site: Site, templates: Array) -> Array:
    """(probes, templates), from the very graph that the board will run."""
    score = OnnxNetwork(matcher.score_graph())
    parts = np.array_split(np.arange(len(site.probes)), len(site.probes) // 32 + 1)
    return np.concatenate(
        [score(features=site.probes[p], quality=site.quality[p], templates=templates)[0] for p in parts]
    )


def tune_experts(recipe: Recipe, spaces: Mapping[View, Space], sites: Sequence[Site]) -> tuple[Matcher, Veto | None]:
    """σ, the subset and the fusion. Also the veto that a door bundle would need, with `ceiling` still to be set."""
    columns, ones = columns_of(spaces), np.ones(len(recipe.experts), np.float32)
    plain = Matcher(
        scorers={e: Scorer(e.measure, spaces[e.view]) for e in recipe.experts},
        fusion=Fusion("sum", 0 * ones, ones, ones),
    )
    sites = [site for site in sites if not site.door or len(np.unique(site.trials.templates)) >= 2 * LEAST_PEOPLE]
    drawn = [
        _Drawn(
            site,
            site.templates(plain.enrol_graph()),
            _draw(site.trials.genuine, 0 if site.door else _GENUINE_TRIALS),
            _draw(site.trials.impostor, _DOOR_TRIALS if site.door else _IMPOSTOR_TRIALS),
        )
        for site in sites
    ]
    if not any(len(each.genuine) for each in drawn):
        raise InputError("nobody in the tuning data has two pictures with a usable face; add pictures")

    def trials_of(expert: Expert, scorer: Scorer) -> list[tuple[Array, Array]]:
        part = columns[expert.view]
        blocks = (scorer(each.site.probes[:, part], each.templates[:, part]).ravel() for each in drawn)
        return [(block[each.genuine], block[each.impostor]) for block, each in zip(blocks, drawn, strict=True)]

    def tuned(expert: Expert) -> Scorer:
        return plain.scorers[expert].tuned(lambda scorer: _error(recipe, sites, trials_of(expert, scorer)))

    scorers = {expert: tuned(expert) for expert in recipe.experts}
    # For each site, the genuine and the impostor scores, each (trials, experts).
    by_site = [
        [np.stack(kind, axis=1) for kind in zip(*site, strict=True)]
        for site in zip(*(trials_of(expert, scorer) for expert, scorer in scorers.items()), strict=True)
    ]
    genuine, impostor = (np.concatenate(kind) for kind in zip(*by_site, strict=True))

    def fused(subset: list[int]) -> Fusion:
        return fit_fusion(recipe.fusion, genuine[:, subset], impostor[:, subset])

    def error(subset: list[int]) -> float:
        fusion = fused(subset)
        return _error(recipe, sites, [(fusion(g[:, subset]), fusion(i[:, subset])) for g, i in by_site])

    sound = [index for index, expert in enumerate(recipe.experts) if expert.measure not in DIRECTIONAL]
    chosen = select_experts(len(scorers), error, sound) if recipe.select else list(range(len(scorers)))
    matcher = Matcher(scorers={recipe.experts[i]: scorers[recipe.experts[i]] for i in chosen}, fusion=fused(chosen))
    if recipe.research or set(chosen) <= set(sound):
        return matcher, None
    # With their own weights, or a weak expert could veto what a strong one is sure of.
    others = replace(matcher.fusion, rule="sum", weights=matcher.fusion.weights.clip(1e-6) * np.isin(chosen, sound))
    floor = max(
        threshold_at(others(i[:, chosen]), _GUARD_RATE)
        for site, (_, i) in zip(sites, by_site, strict=True)
        if not site.door
    )
    return matcher, Veto(fusion=others, floor=floor, ceiling=0)


def with_client_offsets(matcher: Matcher, recipe: Recipe, sites: Sequence[Site]) -> Matcher:
    """The bundle's impostors are drawn from the tuning faces' mean and covariance, so none is a real person."""
    random, probes = np.random.default_rng(0), np.concatenate([site.probes for site in sites])
    mixing = random.standard_normal((_SYNTHETIC_IMPOSTORS, len(probes)), np.float32) / np.sqrt(len(probes))
    impostors = (probes.mean(0) + mixing @ (probes - probes.mean(0))).astype(np.float16)
    if recipe.criterion == "eer":
        pairs = [site.trials.split(site_scores(matcher, site, site.templates(matcher.enrol_graph()))) for site in sites]
        default = equal_error(*map(np.concatenate, zip(*pairs, strict=True)))[0]
        return replace(matcher, client=Client(impostors=impostors, default=default, at_equal_error=True))
    client = Client(impostors=impostors, default=0, at_equal_error=False)
    enrol = OnnxNetwork(replace(matcher, client=client).enrol_graph())
    # The global offset is the typical one of its own that a person would get.
    filled = [
        [np.resize(each, (CLIENT_SAMPLES, *each.shape[1:])) for each in pair] for s in sites for pair in s.enrolments
    ]
    default = float(np.median([enrol(features=features, quality=quality)[0][-1] for features, quality in filled]))
    return replace(matcher, client=replace(client, default=default))


def with_normaliser(matcher: Matcher, sites: Sequence[Site]) -> Matcher:
    scores, quality, conditions, numbers = [], [], [], []
    datasets = [site.dataset for site in sites]
    for site in sites:
        templates, count = site.templates(matcher.enrol_graph()), _IMPOSTOR_TRIALS // 3 // datasets.count(site.dataset)
        probe, template = np.unravel_index(_draw(site.trials.impostor, count), site.trials.impostor.shape)
        numbers.append(np.full(len(probe), datasets.index(site.dataset)))
        scores.append(site_scores(matcher, site, templates)[probe, template])
        quality.append(site.quality[probe])
        conditions.append(templates[template, matcher.size : -1])
    people = sum(len(np.unique(site.trials.probes)) for site in sites)
    trials = map(np.concatenate, (scores, quality, conditions, numbers))
    return replace(matcher, normaliser=fit_normaliser(people, *trials))
