# The modular model on image captions: English, German and French in all six directions, then Czech.
# For MULTI30K and the corpus's terms, see multi30k.yaml.
model: modular

base:
  architecture: m2
  size: tiny
  non_sharing: ${NON_SHARING:-false}
  corpora:
    - languages: [en, de]
      train: &train ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/train
      valid: &valid ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/val
      test: &test ${MULTI30K:-https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d/data/task1/raw}/test_2016_flickr
    - {languages: [en, fr], train: *train, valid: *valid, test: *test}
    - {languages: [de, fr], train: *train, valid: *valid, test: *test}
  training: {max_steps: 1500, batch_tokens: 600}

episodes:
  - name: czech
    corpora:
      - {languages: [en, cs], train: *train, valid: *valid, test: *test}
      - {languages: [de, cs], valid: *valid, test: *test} # no train: scored zero-shot
      - {languages: [fr, cs], valid: *valid, test: *test}
    init_from: en
    training: {max_steps: 800, batch_tokens: 600}

gate: {min_bleu: 15, max_forgetting: 0.5, max_off_target: 10}
