# For `lingraft compare`: Czech on the base of multi30k.yaml, in 600 steps unless the variables say
# otherwise. A method without a probe gets the steps of both phases.
model: captions

base:
  size: tiny
  corpora:
    - languages: [en, de]
      train: &train ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/train
      valid: &valid ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/val
      test: &test ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/test_2016_flickr
    - {languages: [en, fr], train: *train, valid: *valid, test: *test}
  training: {max_steps: 2400}

episodes:
  - name: czech
    corpora:
      - {languages: [en, cs], train: *train, valid: *valid, test: *test}
      - {languages: [de, cs], valid: *valid, test: *test} # no train: scored zero-shot
    retention: pruned
    probe:
      max_steps: ${PROBE_STEPS:-200}
    training:
      max_steps: ${STEPS:-400}

gate: {min_bleu: 20, max_forgetting: 0.5, max_off_target: 10}
