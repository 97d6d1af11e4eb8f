from berth.component.flags import run_alone
from berth_deploy.upkeep.flags import upkeep

if __name__ == "__main__":
    run_alone(upkeep)
