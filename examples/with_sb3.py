"""Stock MaskablePPO on the one-seat Gymnasium environment."""

from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

from common import GAE_LAMBDA, GAMMA, LEARNING_RATE, flags, one_seat, report

args = flags(__doc__, steps=80_000)
envs = make_vec_env(lambda: one_seat(args.game), n_envs=16, seed=0)
model = MaskablePPO(
    "MlpPolicy", envs, LEARNING_RATE, n_steps=64, batch_size=256, n_epochs=3, gamma=GAMMA, gae_lambda=GAE_LAMBDA, seed=0
)
model.learn(args.steps)
report(args, lambda views: model.policy.get_distribution(views.to(model.device)).distribution.logits.cpu())
