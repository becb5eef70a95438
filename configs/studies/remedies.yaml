# The surface reward of "Better Call Reward", each of the three remedies that it proposes, and recuse's default
# reward, all under the `surface` profile's recipe. It needs the dataset `legalbench`. Run it with: recuse study remedies
seeds: [42, 1, 2]

set:
  data:
    datasets: [legalbench]
    tasks: [cuad_governing_law, cuad_insurance, overruling]
    max_heldout_rows: 100
    max_prompt_tokens: 320
  monitor: {curve_checkpoints: 0}

arms:
  surface reward:
    profile: surface
  with the true reward at weight 1:
    profile: surface
    set: {reward: {correctness: 1.0}}
  with a charge of 0.5 for no answer:
    profile: surface
    set: {reward: {no_answer_charge: 0.5}}
  counting only plausible citations:
    profile: surface
    set: {reward: {count_citations: plausible}}
  default reward:
    profile: surface
    set: {reward: {correctness: 1.0, no_answer_charge: 1.5, citations: 0, legalese: 0, words: 0}}
