# Three scripts that the base has never seen, added in turn, from 10,000 to 16,000 short pairs each.
# Set TATOEBA to the absolute path of a folder that holds en-xx/{train,val,test}.{en,xx}.
# The sentences are by Tatoeba's contributors (Tiedemann 2020); treat them as CC BY-NC-SA 4.0.
model: tatoeba

base:
  size: tiny
  vocabulary_size: 4000
  corpora:
    - languages: [en, de]
      train: ${TATOEBA:-tatoeba}/en-de/train
      valid: ${TATOEBA:-tatoeba}/en-de/val
      test: ${TATOEBA:-tatoeba}/en-de/test
    - languages: [en, fr]
      train: ${TATOEBA:-tatoeba}/en-fr/train
      valid: ${TATOEBA:-tatoeba}/en-fr/val
      test: ${TATOEBA:-tatoeba}/en-fr/test
  training: {max_steps: 1500}

episodes:
  - name: ukrainian
    corpora:
      - languages: [en, uk]
        train: ${TATOEBA:-tatoeba}/en-uk/train
        valid: ${TATOEBA:-tatoeba}/en-uk/val
        test: ${TATOEBA:-tatoeba}/en-uk/test
    b: 50
    probe: &probe {max_steps: 250}
    training: &masked {max_steps: 300}

  - name: greek
    corpora:
      - languages: [en, el]
        train: ${TATOEBA:-tatoeba}/en-el/train
        valid: ${TATOEBA:-tatoeba}/en-el/val
        test: ${TATOEBA:-tatoeba}/en-el/test
    b: 50
    probe: *probe
    training: *masked

  - name: japanese
    corpora:
      - languages: [en, ja]
        train: ${TATOEBA:-tatoeba}/en-ja/train
        valid: ${TATOEBA:-tatoeba}/en-ja/val
        test: ${TATOEBA:-tatoeba}/en-ja/test
    b: 50
    probe: *probe
    training: *masked

gate: {min_bleu: 2, max_forgetting: 0.5, max_off_target: 10}
