"""`train`: fits a model on today's labels and puts it into use."""

from workbench.backbones.spec import working_encoder
from workbench.labels.answers import Labels
from workbench.project.folder import Project
from workbench.training.candidates import review_backbones
from workbench.training.inputs import training_inputs
from workbench.training.material import material_of
from workbench.training.model import adopted_network, save_model
from workbench.training.promotion import judge
from workbench.training.quick import fit_quick, with_network
from workbench.training.versions import FINE_TUNED, QUICK, Version, version
from workbench.training.warming import warm_cache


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
                project.remember("model", same["id"])
            warm_cache(project)
            return version(project, same["id"])
        quick = fit_quick(project, working_encoder(project), material_of(project, labels))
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
        with project.transaction():
            verdict = " ".join(notes)
            number = save_model(
                project, model, kind, inputs, labels.spent, verdict, quick.pool.forecast
            )
            if promote:
                project.remember("model", number)
        warm_cache(project)
        return version(project, number)
