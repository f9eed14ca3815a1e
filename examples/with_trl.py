"""Tune a language model with TRL on a file from `alchemy export --form completion`, and show what it is trained on."""

import argparse
import sys
import tempfile

from datasets import Dataset
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer

# Only the model's tokenizer and chat template are real then, which is all that decides what is trained on.
TINY = {"num_hidden_layers": 1, "hidden_size": 16, "intermediate_size": 16, "head_dim": 16}
TINY |= {"num_attention_heads": 1, "num_key_value_heads": 1}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--out", help="tune the real weights and save them there; by default a tiny stand-in is trained")
parser.add_argument("--steps", type=int, default=2)
parser.add_argument("--max-length", type=int, default=4096, help="in tokens; TRL's own default is too short")
args = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(args.model)
if args.out:
    model = AutoModelForCausalLM.from_pretrained(args.model)
else:
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(args.model, **TINY), dtype="float32")

with tempfile.TemporaryDirectory() as scratch:
    moves = Dataset.from_json(args.file, cache_dir=scratch)
    chats = [tokenizer.apply_chat_template(move["prompt"] + move["completion"], return_dict=False) for move in moves]
    lengths = sorted(map(len, chats))
    print(f"{len(moves)} moves; the median has {lengths[len(lengths) // 2]} tokens, and the longest {lengths[-1]}")
    if lengths[-1] > args.max_length:
        sys.exit(f"TRL would cut the move off the longest; give --max-length {lengths[-1]} or more")

    # The positions of one deal resemble each other, so a deal is held out whole.
    train, test = moves.filter(lambda move: move["deal"] % 10 != 1), moves.filter(lambda move: move["deal"] % 10 == 1)
    settings = {"max_steps": args.steps, "per_device_train_batch_size": 1, "per_device_eval_batch_size": 1}
    config = SFTConfig(scratch, max_length=args.max_length, bf16=False, save_strategy="no", report_to=[], **settings)
    trainer = SFTTrainer(model, config, train_dataset=train, eval_dataset=test or None, processing_class=tokenizer)

    labels = next(iter(trainer.get_train_dataloader()))["labels"][0]
    print(f"Of {len(labels)} tokens, the loss counts: {tokenizer.decode(labels[labels != -100])!r}")
    print(f"Training loss: {trainer.train().training_loss:.2f}")
    if test:
        print(f"Loss on held-out deals: {trainer.evaluate()['eval_loss']:.2f}")
    if args.out:
        trainer.save_model(args.out)
