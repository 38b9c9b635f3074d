"""Logistic regression, solved by scikit-learn and kept as one linear layer."""

import numpy as np
import torch
from sklearn import linear_model
from torch import nn

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.baselines.networks import BaselineNetwork, NetworkDetector, OwnFeatures
from aml_pipeline.settings import baselines as settings


class LogisticRegressionDetector(NetworkDetector):
    name = "logistic_regression"

    @classmethod
    def build(cls, inputs: int, options: settings.LogisticRegression) -> BaselineNetwork:
        return OwnFeatures(nn.Linear(inputs, 1))

    def learn(self, lesson: Lesson, runtime: Runtime) -> None:
        most = self.options.max_licit
        train = lesson.train.draw(most, most, np.random.default_rng(lesson.seed))
        solved = linear_model.LogisticRegression(C=1 / self.options.penalty, max_iter=1000)
        scaled = self.scaler.transform(lesson.data.features[train.rows])
        solved.fit(scaled.astype(np.float64), train.labels)
        weights = torch.tensor(np.append(solved.coef_, solved.intercept_), dtype=torch.float32)
        nn.utils.vector_to_parameters(weights.to(runtime.device), self.network.parameters())
        self.shift = lesson.train.log_odds - train.log_odds
