"""Lightning as its SLURM page has it: no checkpoint code of our own."""

import os
import time

import pytorch_lightning as pl
import torch


class Model(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 1)

    def on_train_start(self):
        print("start at step", self.global_step, "restart", os.environ.get("SLURM_RESTART_COUNT"), flush=True)

    def training_step(self, batch, _):
        time.sleep(0.5)
        if self.global_step % 4 == 3:
            print("reached step", self.global_step, flush=True)
        return self.layer(batch).pow(2).mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.01)


trainer = pl.Trainer(
    max_epochs=1,
    accelerator="cpu",
    default_root_dir="pl-" + os.environ["SLURM_JOB_ID"],
    enable_progress_bar=False,
    enable_model_summary=False,
    logger=False,
)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.randn(2000, 8)))
