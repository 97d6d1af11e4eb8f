from berth.component.flags import run_alone
from berth_controller.flags import controller

if __name__ == "__main__":
    run_alone(controller)
