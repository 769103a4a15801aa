"""Commands that end in something to look at."""

from pathlib import Path

from chromantis_assets.cli.options import Out, SeedCount, writable_folder


def demo(out: Out = Path("chromantis-demo"), seeds: SeedCount = 3) -> None:
    """Run the whole pipeline on simulated hubs, offline, in a home of its own."""
    import pandas as pd

    from chromantis_assets.cli.runs import run_backtest
    from chromantis_assets.definitions.runner import Runner, open_instance
    from chromantis_assets.pipeline.scoring import truth_file
    from chromantis_assets.reports.plots import fan_plot, png
    from chromantis_assets.simulation.demo import SEASON, set_up_demo
    from chromantis_assets.warehouse.archive import Archive

    folder = writable_folder(out)
    print("Everything below is simulated: the epidemics, the hubs and their models.", flush=True)
    home, mirror = set_up_demo(folder)
    with open_instance(home) as instance:
        Runner(home, instance).ingest(mirror)
    backtest = run_backtest(home, "default", SEASON, seeds, 0, folder / "simulated-hub-files")
    truth, plot = pd.read_parquet(truth_file(Archive(home), SEASON)), folder / "simulated-fan-plot.png"
    plot.write_bytes(png(fan_plot(backtest.forecasts.forecasts(), truth, "Forecasts of simulated data")))
    print(f"Fan plot: {plot}")


COMMANDS = (demo,)
