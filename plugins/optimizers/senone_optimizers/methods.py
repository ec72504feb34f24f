from torch import optim

from senone.neural.descent import ADAPTIVE_POWER, Descent, Groups

from . import AdadeltaOptions, AdagradOptions, AdamwOptions, SgdOptions


class Sgd(Descent[SgdOptions]):
    def create(self, groups: Groups) -> optim.Optimizer:
        momentum = self.options.momentum
        return optim.SGD(
            groups, momentum=momentum, nesterov=self.options.nesterov and momentum > 0, foreach=True
        )


class Adagrad(Descent[AdagradOptions]):
    dilution_power = ADAPTIVE_POWER

    def create(self, groups: Groups) -> optim.Optimizer:
        return optim.Adagrad(groups, foreach=True)


class Adadelta(Descent[AdadeltaOptions]):
    dilution_power = ADAPTIVE_POWER

    def create(self, groups: Groups) -> optim.Optimizer:
        return optim.Adadelta(groups, rho=self.options.rho, foreach=True)


class Adamw(Descent[AdamwOptions]):
    dilution_power = ADAPTIVE_POWER

    def create(self, groups: Groups) -> optim.Optimizer:
        return optim.AdamW(groups, betas=(self.options.beta1, self.options.beta2), fused=True)
