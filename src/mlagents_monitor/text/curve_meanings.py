"""What each of the trainer's standard curves means, in one sentence. The most telling come first."""

from typing import NamedTuple


class Meaning(NamedTuple):
    title: str
    sentence: str


MEANINGS = {
    "Environment/Cumulative Reward": Meaning(
        "Reward", "The mean reward that the game gave an agent in one episode, which rises as the agent learns."
    ),
    "Environment/Group Cumulative Reward": Meaning(
        "Group reward", "The mean reward that the game gave a whole team in one episode."
    ),
    "Self-play/ELO": Meaning(
        "ELO", "How well the agent plays against its earlier selves, which says more in self-play than the reward."
    ),
    "Environment/Episode Length": Meaning(
        "Episode length", "The mean number of decisions in an episode, which is flat if all of them run out of time."
    ),
    "Policy/Entropy": Meaning(
        "Entropy", "How random the actions are: it mostly falls slowly, and a jump or a sudden fall is a bad sign."
    ),
    "Losses/Policy Loss": Meaning(
        "Policy loss",
        "In PPO and POCA it stays level while all is well, and jumps if an update goes too far; in SAC it mostly "
        "falls as the reward rises.",
    ),
    "Losses/Value Loss": Meaning(
        "Value loss",
        "The squared error of the value estimate, which often grows while the reward rises and shrinks after that.",
    ),
    "Policy/Extrinsic Value Estimate": Meaning(
        "Value estimate",
        "How much reward the agent expects soon, which is discounted and so often far smaller than the reward.",
    ),
    "Policy/Extrinsic Value": Meaning(
        "Value estimate", "How much reward a SAC agent expects soon, with a bonus for acting at random."
    ),
    "Policy/Learning Rate": Meaning(
        "Learning rate", "The size of each step of learning, which a linear schedule takes to zero at max_steps."
    ),
    "Policy/Extrinsic Reward": Meaning(
        "Extrinsic reward",
        "The game's reward in an episode times strength, in POCA with the teammates' and the group's rewards added.",
    ),
    "Policy/Curiosity Reward": Meaning(
        "Curiosity reward", "What the trainer adds in an episode for surprises, to be weighed against the reward."
    ),
    "Policy/Rnd Reward": Meaning(
        "RND reward", "What the trainer adds in an episode for new sights, to be weighed against the reward."
    ),
    "Policy/Gail Reward": Meaning(
        "GAIL reward", "What the trainer adds in an episode for acting like the demonstrations."
    ),
    "Losses/Pretraining Loss": Meaning(
        "Cloning loss", "How far the actions are from those in the demonstrations, or exactly 0 once cloning has ended."
    ),
    "Losses/Baseline Loss": Meaning(
        "Baseline loss", "POCA's squared error in guessing what the team would get without this agent's action."
    ),
    "Losses/Q1 Loss": Meaning("Q1 loss", "The squared error of SAC's first guess at what an action is worth."),
    "Losses/Q2 Loss": Meaning("Q2 loss", "The squared error of SAC's second guess at what an action is worth."),
    "Policy/Continuous Entropy Coeff": Meaning(
        "Entropy bonus, continuous", "How much SAC pays for random continuous actions, which it tunes by itself."
    ),
    "Policy/Discrete Entropy Coeff": Meaning(
        "Entropy bonus, discrete", "How much SAC pays for random discrete actions, which it tunes by itself."
    ),
    "Policy/Beta": Meaning("Beta", "How much the trainer pays for random actions, as set by beta and its schedule."),
    "Policy/Epsilon": Meaning(
        "Epsilon", "How far one update should move the policy, as set by epsilon and its schedule."
    ),
}
