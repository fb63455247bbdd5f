"""The commands that make pictures: demo, relight, export and synth."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from morf_dist.cli import options
from morf_dist.cli.reporting import counted, progress, rejections, say
from morf_dist.core.errors import UsageError
from morf_dist.core.settings import MAX_LIGHTS

Folder = Annotated[str, Argument(metavar="DIR", help="A folder or s3:// URL.")]


def demo(
    folder: Annotated[Path, Argument(metavar="[DIR]", help="Where it works.")] = Path("morf-demo"),
    cluster: options.Cluster = "local",
    config: options.Config = None,
) -> None:
    """Run the whole job on synthetic faces, offline."""
    from shlex import quote

    from morf_dist.cli.results import result_writer
    from morf_dist.evaluation.demo import run_demo

    outcome = run_demo(folder, cluster, say)
    with result_writer(None) as write:
        for result in outcome.sample:
            write(result)
    gallery, probes = (quote(str(folder / name)) for name in ("gallery", "probes"))
    say(
        f"\nNamed rightly: {outcome.right} of {outcome.probes} probes of enrolled people. "
        f"Named wrongly: {outcome.wrong}.\n"
        f"Strangers left unknown: {outcome.unknown} of {outcome.strangers}.\n"
        "The faces are synthetic, so this shows that the job runs, not how accurate it is.\n\n"
        f"Look at {folder / 'relit.png'}, or try:\n"
        f"  morf identify {gallery} {probes}\n"
        "  morf enroll YOUR_PHOTOS YOUR_GALLERY"
    )


def relight(
    images: Annotated[
        list[str], Argument(metavar="IMAGE...", help="One or more photos of one person.")
    ],
    out: Annotated[
        str,
        Argument(
            metavar="OUT",
            help="A folder for a picture under each light, or one .png or .jpg file for them all.",
        ),
    ],
    light: Annotated[
        list[str] | None,
        Option(
            metavar="AZ,EL",
            help="A light in degrees; repeat it for more. Positive is from the picture's left, "
            "and from above.",
        ),
    ] = None,
    lights: Annotated[
        int, Option(metavar="N", min=1, max=MAX_LIGHTS, help="Lights on the grid, if no --light.")
    ] = 15,
    grid: options.Grid = None,
    relight: options.Relight = None,
    model: options.Model = None,
    align: options.Align = None,
    explain: Annotated[
        bool, Option("--explain", help="Also show what was recovered, such as a cone's surface.")
    ] = False,
    force: options.Force = False,
    config: options.Config = None,
) -> None:
    """Show a photo under other lights, in its colour and size."""
    from morf_dist.api.pictures import checked_lights, portrait
    from morf_dist.core.lights import light_grid
    from morf_dist.inputs.files import file_at
    from morf_dist.inputs.formats import IMAGE_SUFFIXES, suffix
    from morf_dist.inputs.overwriting import check_outputs
    from morf_dist.relighting.pictures import FORMATS, light_name, save_picture, sheet

    one_file = suffix(out) in IMAGE_SUFFIXES
    if one_file and suffix(out) not in FORMATS:
        raise UsageError(f"{out} must be a folder or end in one of .{', .'.join(FORMATS)}")
    if one_file and not force and not file_at(out).problem:
        raise UsageError(f"{out} exists; give --force to replace it")
    chosen = checked_lights([options.light(text) for text in light]) if light else None
    photos = images[0] if len(images) == 1 else images
    fitted = portrait(photos, model=model, relight=relight, align=align)
    explanation = fitted.explanation() if explain else {}
    if explain and not explanation:
        raise UsageError("this relighter has nothing to explain; try --relight cone")

    if chosen is None:
        # Reversed, a grid's pictures lie on the sheet where their lights are.
        chosen = light_grid(lights, grid or fitted.relighter.default_grid)[::-1]
        columns = int((chosen[:, 1] == chosen[-1, 1]).sum())
    else:
        columns = min(len(chosen), 8)
    relit = [out] if one_file else [f"{out}/relit_{light_name(each)}.png" for each in chosen]
    prefix = f"{out.rpartition('.')[0]}-" if one_file else f"{out}/"
    explaining = {f"{prefix}{name}.png": picture for name, picture in explanation.items()}
    check_outputs([*dict.fromkeys(relit), *explaining], images)
    if one_file:
        save_picture(out, sheet(map(fitted.relit, chosen), columns))
    else:
        for file, each in zip(relit, chosen, strict=True):
            save_picture(file, fitted.relit(each))
    for file, picture in explaining.items():
        save_picture(file, picture)
    say(f"Wrote {counted(len(chosen), 'relit picture')} to {out}.")
    if explanation:
        say(f"Wrote {', '.join(explaining)}.")


def export(
    gallery: options.Gallery,
    folder: Folder,
    probes: Annotated[
        str | None, Option(metavar="SOURCE", help="Probes to write too, aligned in the same way.")
    ] = None,
    align: options.Align = None,
    cluster: options.Cluster = "auto",
    rejects: options.Rejects = None,
    config: options.Config = None,
) -> None:
    """Write the gallery as image files, for other recognisers."""
    from morf_dist.api import pictures

    with rejections(rejects) as reject:
        with progress("Exporting") as report:
            done = pictures.export(
                gallery, folder, probes=probes, align=align, cluster=cluster, progress=report
            )
        for each in done.rejects:
            reject(each)
        also = f" and {counted(done.probes, 'probe')}" if probes else ""
        people = counted(done.people, "person", "people")
        say(f"Wrote {counted(done.images, 'image')} of {people}{also} to {folder}.")


def synth(
    count: Annotated[int, Argument(metavar="N", min=1, help="How many people.")],
    folder: Folder,
    start: Annotated[
        int, Option(metavar="N", min=0, help="The first person's number, which fixes their face.")
    ] = 0,
    light: Annotated[str, Option(metavar="AZ,EL", help="The light, in degrees.")] = "0,0",
    model: options.Model = None,
    cluster: options.Cluster = "auto",
    config: options.Config = None,
) -> None:
    """Write photos of synthetic people, as a SOURCE."""
    from morf_dist.api.inputs import load_model, reported
    from morf_dist.api.pictures import checked_lights
    from morf_dist.evaluation.synthetic_source import write_people
    from morf_dist.execution.connect import connect

    angles, loaded = options.light(light), load_model(model)
    checked_lights([angles])
    # A synthetic photo is a fraction of the work of a real one.
    with connect(cluster, count // 5, written=folder) as executor, progress("Drawing") as report:
        written = write_people(loaded, range(start, start + count), angles, folder, executor)
        done = sum(1 for _ in reported(written, count, report))
    say(f"Wrote {counted(done, 'synthetic person', 'synthetic people')} to {folder}.")
