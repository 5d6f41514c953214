"""`train`: fits a model on today's labels and puts it into use."""

from workbench.features.spec import working_encoder
from workbench.models.model import adopted_network, save_model
from workbench.models.warming import warm_cache
from workbench.store.answers import Labels
from workbench.store.project import Project
from workbench.store.splits import training_set
from workbench.store.versions import FINE_TUNED, QUICK, Version, put_into_use, version
from workbench.training.candidates import review_backbones
from workbench.training.inputs import training_inputs
from workbench.training.promotion import judge
from workbench.training.quick import fit_quick, with_network


def train(project: Project, quick_only: bool = False, unattended: bool = False) -> Version:
    """Fits the quick head, averaged with the fine-tuned network for as long as that helps.

    Unattended, the model goes into use only if it passes the promotion test.
    """
    with project.lock("train"):
        labels = Labels(project)
        notes = review_backbones(project, labels)
        network = None if quick_only else adopted_network(project)
        inputs = training_inputs(project, labels, with_network=not quick_only)
        query = "SELECT id FROM models WHERE inputs = ?"
        if same := project.db.execute(query, [inputs]).fetchone():
            if not unattended:
                put_into_use(project, same["id"])
            warm_cache(project)
            return version(project, same["id"])
        quick = fit_quick(project, working_encoder(project), training_set(project, labels))
        model, kind = quick.model, QUICK
        if network:
            blend = with_network(project, quick, network, labels.of)
            notes.append(blend.verdict)
            if blend.overtaken:
                model, kind = blend.model, FINE_TUNED
        promote = True
        if unattended:
            promote, why = judge(project, model, labels)
            notes.append(why)
        if unattended and project.recall("pinned"):
            promote, notes[-1] = False, f"Not promoted: model {version(project).id} is pinned."
        with project.transaction():
            verdict = " ".join(notes)
            number = save_model(
                project, model, kind, inputs, labels.spent, verdict, quick.pool.forecast
            )
            if promote:
                put_into_use(project, number)
        warm_cache(project)
        return version(project, number)
