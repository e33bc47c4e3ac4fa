# For `lingraft compare`: the two episodes of tatoeba-in-turn.yaml as one, with the steps of both.
model: small-tatoeba

base:
  size: {width: 128, feed_forward: 512, encoder_layers: 2, decoder_layers: 2}
  vocabulary_size: 4000
  init_std: 0.09
  corpora:
    - languages: [en, de]
      train: ${TATOEBA:-tatoeba}/en-de/train
      valid: ${TATOEBA:-tatoeba}/en-de/val
      test: ${TATOEBA:-tatoeba}/en-de/test
    - languages: [en, fr]
      train: ${TATOEBA:-tatoeba}/en-fr/train
      valid: ${TATOEBA:-tatoeba}/en-fr/val
      test: ${TATOEBA:-tatoeba}/en-fr/test
  training: {max_steps: 1500, learning_rate: 0.004}

episodes:
  - name: ukrainian-greek
    corpora:
      - languages: [en, uk]
        train: ${TATOEBA:-tatoeba}/en-uk/train
        valid: ${TATOEBA:-tatoeba}/en-uk/val
        test: ${TATOEBA:-tatoeba}/en-uk/test
      - languages: [en, el]
        train: ${TATOEBA:-tatoeba}/en-el/train
        valid: ${TATOEBA:-tatoeba}/en-el/val
        test: ${TATOEBA:-tatoeba}/en-el/test
    retention: pruned
    probe: {max_steps: 200, learning_rate: 0.004}
    training: {max_steps: 400, batch_tokens: 600, learning_rate: 0.01, validate_every: 200}

gate: {min_bleu: 2, max_forgetting: 0.5, max_off_target: 10}
